//! Where each key and value of a YAML text lies.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

pub struct Outline {
    pub root: Node,
    pub comments: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct Node {
    pub start: usize,
    /// `None` for a value that is left out.
    pub end: Option<usize>,
    pub scalar: Option<String>,
    pub mapping: Option<Mapping>,
}

pub struct Mapping {
    /// In braces.
    pub is_flow: bool,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub key: String,
    pub start: usize,
    /// From after the colon.
    pub value: Range<usize>,
    pub node: Node,
}

impl Node {
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.mapping.as_ref()?.entries.iter().find(|entry| entry.key == key)
    }

    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |node, key| Some(&node.entry(key)?.node))
    }
}

type Events<'a> = std::vec::IntoIter<(Event<'a>, Range<usize>)>;

impl Outline {
    pub fn of(text: &str) -> Option<Self> {
        let (mut events, mut comments) = (Vec::new(), Vec::new());
        for parsed in Parser::new_from_str(text) {
            match parsed.ok()? {
                (Event::Comment { .. }, span) => comments.push(span.byte_range()?),
                (Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::Anchor { .. }, _) => {}
                (event, span) => events.push((event, span.byte_range()?)),
            }
        }
        Some(Self { root: node(text, &mut events.into_iter())?, comments })
    }
}

fn node(text: &str, events: &mut Events) -> Option<Node> {
    let (event, span) = events.next()?;
    let written = text.get(span.clone())?.trim_end();
    let leaf = Node { start: span.start, end: Some(span.start + written.len()), ..Node::default() };
    let style = match event {
        Event::Scalar { value, style, .. } => {
            let is_left_out =
                matches!(style, ScalarStyle::Plain { .. }) && (value.is_empty() || (value == "~" && written != "~"));
            return Some(Node { end: leaf.end.filter(|_| !is_left_out), scalar: Some(value.into_owned()), ..leaf });
        }
        Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => style,
        _ => return Some(leaf),
    };
    let mut children = Vec::new();
    while !matches!(events.as_slice().first()?.0, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
        children.push(node(text, events)?);
    }
    let ((closing, bracket), is_flow) = (events.next()?, style == StructureStyle::Flow);
    let (mut end, mut mapping) = (children.iter().filter_map(|child| child.end).max(), None);
    if matches!(closing, Event::MappingEnd { .. }) {
        let entries = entries(text, children)?;
        end = entries.last().map(|entry| entry.value.end);
        mapping = Some(Mapping { is_flow, entries });
    }
    Some(Node { end: if is_flow { Some(bracket.start + 1) } else { end }, mapping, ..leaf })
}

fn entries(text: &str, children: Vec<Node>) -> Option<Vec<Entry>> {
    let (mut children, mut entries) = (children.into_iter(), Vec::new());
    while let Some((key, node)) = children.next().zip(children.next()) {
        let after_key = text.get(key.end?..)?;
        let after_colon = text.len() - after_key.trim_start().strip_prefix(':').unwrap_or(after_key).len();
        let value = after_colon..node.end.unwrap_or(after_colon);
        entries.push(Entry { key: key.scalar.unwrap_or_default(), start: key.start, value, node });
    }
    Some(entries)
}
