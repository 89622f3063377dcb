//! PostgreSQL's types to logical ones, and back.

use highwater_core::data::{Column, Limits, Native, Type};
use tokio_postgres::types::{Kind, Type as Builtin};

use crate::SYSTEM;

/// Type modifiers of text and numbers are stored with this added.
const MODIFIER_OFFSET: i32 = 4;

/// A type that is no domain.
pub struct BaseType {
    pub oid: u32,
    pub modifier: i32,
    pub declaration: String,
    /// Those of an enum.
    pub labels: Option<Vec<String>>,
}

/// Whatever has no logical type of its own travels as text.
pub fn logical(base: BaseType) -> (Type, Native) {
    let builtin = Builtin::from_oid(base.oid);
    let size = u32::try_from(base.modifier - MODIFIER_OFFSET).ok();
    let digits = u8::try_from(base.modifier).unwrap_or(6);
    let mut limits = Limits { labels: base.labels, ..Limits::default() };
    let known = builtin.as_ref().and_then(|builtin| {
        Some(match *builtin {
            Builtin::BOOL => Type::Bool,
            Builtin::INT2 => Type::Int16,
            Builtin::INT4 => Type::Int32,
            Builtin::INT8 => Type::Int64,
            Builtin::FLOAT4 => Type::Float32,
            Builtin::FLOAT8 => Type::Float64,
            Builtin::NUMERIC => size.map_or(Type::Numeric, |size| numeric(size, &mut limits)),
            Builtin::TEXT | Builtin::VARCHAR => Type::Text(size),
            Builtin::BPCHAR => size.map_or(Type::TEXT, Type::Char),
            Builtin::BYTEA => Type::Bytes,
            Builtin::UUID => Type::Uuid,
            Builtin::DATE => Type::Date,
            Builtin::TIME => Type::Time(digits),
            Builtin::TIMESTAMP => Type::Timestamp(digits),
            Builtin::TIMESTAMPTZ => Type::Instant(digits),
            _ => return None,
        })
    });
    let is_json = matches!(builtin, Some(Builtin::JSON | Builtin::JSONB));
    let wire = match &builtin {
        _ if limits.labels.is_some() || known.is_some_and(Type::is_text) => Some("text".to_owned()),
        builtin => builtin.as_ref().filter(|builtin| is_portable(builtin)).map(|builtin| builtin.name().to_owned()),
    };
    let native = Native {
        system: SYSTEM.to_owned(),
        declaration: base.declaration.clone(),
        base: base.declaration,
        wire,
        opaque: known.is_none(),
        limits,
        ..Native::default()
    };
    (known.unwrap_or(if is_json { Type::Json } else { Type::TEXT }), native)
}

/// The modifier holds the precision in its upper half, and the scale as a signed number of 11 bits.
fn numeric(size: u32, limits: &mut Limits) -> Type {
    let (precision, scale) = ((size >> 16) as i32, ((size as i32 & 0x7ff) ^ 0x400) - 0x400);
    let ty = u32::try_from(precision - scale).ok().zip(u32::try_from(scale).ok());
    let ty = ty.map_or(Type::Numeric, |(whole, scale)| Type::decimal(whole, scale));
    limits.digits = (ty == Type::Numeric).then_some((precision - scale, scale));
    ty
}

/// Whether the type's binary form means the same in another database. Those that hold object ids do not.
fn is_portable(builtin: &Builtin) -> bool {
    match builtin.kind() {
        Kind::Array(element) => is_portable(element),
        Kind::Pseudo => false,
        _ => !builtin.name().starts_with("reg") && *builtin != Builtin::ACLITEM,
    }
}

/// The column that PostgreSQL keeps a source's column in.
pub fn column_for(incoming: &Column) -> Column {
    let name = highwater_core::name::shorten(&incoming.name);
    let plain = |ty, native| Column { name: name.clone(), ty, nullable: true, native };
    match incoming.native_in(SYSTEM) {
        // An anonymous record has no type that a table could have.
        Some(native) if !native.base.starts_with("record") => incoming.named(name),
        _ if incoming.ty == Type::Json => {
            let (ty, native) =
                logical(BaseType { oid: Builtin::JSON.oid(), modifier: -1, declaration: "json".into(), labels: None });
            plain(ty, Some(native))
        }
        _ => plain(storable(incoming.ty), None),
    }
}

fn storable(ty: Type) -> Type {
    const LONGEST_VARCHAR: u32 = 10_485_760;
    match ty {
        Type::Unknown => Type::TEXT,
        Type::Text(Some(length)) | Type::Char(length) if !(1..=LONGEST_VARCHAR).contains(&length) => Type::TEXT,
        other => other,
    }
}

pub fn declaration(column: &Column) -> String {
    match (column.native_in(SYSTEM), storable(column.ty)) {
        (Some(native), _) => native.declaration.clone(),
        (_, Type::Float64) => "double precision".to_owned(),
        (_, Type::Bytes) => "bytea".to_owned(),
        // The other logical types are named as PostgreSQL names them.
        (_, ty) => ty.to_string(),
    }
}
