//! Declared types and the driver's, to logical ones and back.

use highwater_core::data::{Column, Native, Type};
use odbc_api::DataType;

use crate::product::{Product, fill};

/// The digits after the second that a time can carry.
const MICROSECONDS: u32 = 6;

/// SQL Server's own kinds of data, and the standard's for a UUID.
const SQL_GUID: i16 = -11;
const SQL_SS_UDT: i16 = -151;
const SQL_SS_TIME2: i16 = -154;
const SQL_SS_TIMESTAMPOFFSET: i16 = -155;

/// A declaration, taken apart.
pub struct Declared {
    lower: String,
    /// The numbers in its parentheses.
    pub sizes: Vec<i32>,
    pub is_unsigned: bool,
}

impl Declared {
    pub fn parse(declaration: &str) -> Self {
        let lower = declaration.to_ascii_lowercase();
        let inside = lower.split(['(', ')']).nth(1).unwrap_or_default();
        let sizes: Option<_> = inside.split(',').map(|size| size.split_whitespace().next()?.parse().ok()).collect();
        Self { sizes: sizes.unwrap_or_default(), is_unsigned: lower.contains("unsigned"), lower }
    }

    /// In lower case.
    pub fn name(&self) -> &str {
        self.lower.split(['(', ' ']).next().unwrap_or_default()
    }

    pub fn collation(&self) -> Option<&str> {
        Some(self.lower.rsplit_once(" collate ")?.1)
    }
}

/// The type that a declaration stands for, if its name is known.
pub fn named(product: &Product, declaration: &str) -> Option<Type> {
    let declared = Declared::parse(declaration);
    let (Declared { lower, is_unsigned, .. }, name) = (&declared, declared.name());
    let sizes: Vec<u32> =
        declared.sizes.iter().map(|size| u32::try_from(*size).ok()).collect::<Option<_>>().unwrap_or_default();
    let size = sizes.first().copied();
    let digits = size.unwrap_or(product.types.default_digits).min(MICROSECONDS) as u8;
    let own = product.types.own.iter().find(|(own, _)| *own == name).map(|(_, ty)| *ty);
    let ty = match name {
        _ if lower.contains("[]") => return None,
        _ if own.is_some() => own?,
        "bool" | "boolean" => Type::Bool,
        "smallint" | "mediumint" if *is_unsigned => Type::Int32,
        "int" | "integer" if *is_unsigned => Type::Int64,
        "bigint" if *is_unsigned => Type::Decimal(20, 0),
        "tinyint" | "byteint" | "smallint" | "year" => Type::Int16,
        "mediumint" | "int" | "integer" => Type::Int32,
        "bigint" => Type::Int64,
        "real" | "binary_float" => Type::Float32,
        "double" | "float" | "binary_double" => Type::Float64,
        "decimal" | "numeric" | "number" | "decimal_text" => match sizes[..] {
            [precision] => Type::decimal(precision, 0),
            [precision, scale] if scale <= precision => Type::decimal(precision - scale, scale),
            _ => Type::Numeric,
        },
        "character" if lower.contains("varying") => Type::Text(size),
        "varchar" | "nvarchar" | "varchar2" | "nvarchar2" => Type::Text(size),
        "char" | "nchar" | "character" if product.types.pads => size.map_or(Type::TEXT, Type::Char),
        "char" | "nchar" | "character" => Type::Text(size),
        "binary" | "varbinary" | "bytea" | "byte" | "varbyte" | "raw" | "image" => Type::Bytes,
        _ if name.ends_with("blob") => Type::Bytes,
        "text" | "tinytext" | "mediumtext" | "longtext" | "ntext" | "clob" | "nclob" => Type::TEXT,
        "uuid" | "uniqueidentifier" => Type::Uuid,
        "date" => Type::Date,
        "time" if !lower.contains("with time zone") => Type::Time(digits),
        "datetimeoffset" | "timestamptz" => Type::Instant(digits),
        "timestamp" | "datetime"
            if ["with time zone", "with local", "in utc'"].iter().any(|sign| lower.contains(sign)) =>
        {
            Type::Instant(digits)
        }
        "timestamp" | "datetime" | "datetime2" => Type::Timestamp(digits),
        _ => return None,
    };
    Some(loosened(product, ty))
}

/// The type that the driver's description stands for. What is not known is read as its text.
pub fn described(product: &Product, description: DataType) -> Type {
    let digits = |precision: i16| precision.clamp(0, MICROSECONDS as i16) as u8;
    let ty = match description {
        DataType::Bit => Type::Bool,
        DataType::TinyInt | DataType::SmallInt => Type::Int16,
        DataType::Integer => Type::Int32,
        DataType::BigInt => Type::Int64,
        DataType::Real => Type::Float32,
        DataType::Float { .. } | DataType::Double => product.types.described_float,
        DataType::Numeric { precision, scale } | DataType::Decimal { precision, scale } => {
            let scale = u32::try_from(scale).ok().filter(|scale| *scale as usize <= precision);
            scale.map_or(Type::Numeric, |scale| Type::decimal(precision.min(1000) as u32 - scale.min(1000), scale))
        }
        DataType::Char { length: Some(length) } | DataType::WChar { length: Some(length) } if product.types.pads => {
            u32::try_from(length.get()).map_or(Type::TEXT, Type::Char)
        }
        DataType::Char { length }
        | DataType::WChar { length }
        | DataType::Varchar { length }
        | DataType::WVarchar { length } => {
            Type::Text(length.and_then(|length| u16::try_from(length.get()).ok()).map(u32::from))
        }
        DataType::Binary { .. } | DataType::Varbinary { .. } | DataType::LongVarbinary { .. } => Type::Bytes,
        DataType::Date => Type::Date,
        DataType::Time { precision } => Type::Time(digits(precision)),
        DataType::Timestamp { precision } => Type::Timestamp(digits(precision)),
        DataType::Other { data_type, decimal_digits, .. } => match data_type.0 {
            SQL_GUID => Type::Uuid,
            SQL_SS_UDT => Type::Bytes,
            SQL_SS_TIME2 => Type::Time(digits(decimal_digits)),
            SQL_SS_TIMESTAMPOFFSET => Type::Instant(digits(decimal_digits)),
            _ => Type::TEXT,
        },
        _ => Type::TEXT,
    };
    loosened(product, ty)
}

/// The type that holds an integer type's values when it has no sign.
pub fn unsigned(ty: Type) -> Type {
    match ty {
        Type::Int16 => Type::Int32,
        Type::Int32 => Type::Int64,
        Type::Int64 => Type::Decimal(20, 0),
        other => other,
    }
}

/// A database that enforces no size may hold more than a column declares.
fn loosened(product: &Product, ty: Type) -> Type {
    match ty {
        _ if !product.types.are_loose => ty,
        Type::Int16 | Type::Int32 => Type::Int64,
        Type::Float32 => Type::Float64,
        Type::Text(_) | Type::Char(_) => Type::TEXT,
        Type::Time(_) => Type::TIME,
        Type::Timestamp(_) => Type::TIMESTAMP,
        _ => ty,
    }
}

/// The closest type that holds every value. Where the product has none, that is text.
pub fn declaration(product: &Product, ty: Type) -> String {
    let names = &product.types;
    let sized = |name: &str, size: u32| fill(name, &[("n", &size.to_string())]);
    let varchar = |length: u32| sized(names.varchar, length);
    match ty {
        Type::Bool => names.boolean.to_owned(),
        Type::Int16 => names.integers[0].to_owned(),
        Type::Int32 => names.integers[1].to_owned(),
        Type::Int64 => names.integers[2].to_owned(),
        Type::Float32 | Type::Float64 => names.double.to_owned(),
        Type::Decimal(precision, scale) => {
            let fitting =
                names.decimals.iter().find(|(_, most, most_scale)| precision <= *most && scale <= *most_scale);
            fitting
                .map_or_else(|| varchar(u32::from(precision) + 3), |(name, ..)| format!("{name}({precision},{scale})"))
        }
        Type::Numeric => names.numeric.unwrap_or(names.text).to_owned(),
        Type::Text(Some(length)) | Type::Char(length) if length <= names.longest_varchar => varchar(length.max(1)),
        Type::Unknown | Type::Text(_) | Type::Char(_) | Type::Json => names.text.to_owned(),
        Type::Bytes => names.bytes.to_owned(),
        Type::Uuid => names.uuid.map_or_else(|| varchar(36), str::to_owned),
        Type::Date => "DATE".to_owned(),
        Type::Time(digits) => names.time.map_or_else(|| varchar(15), |name| sized(name, digits.into())),
        Type::Timestamp(digits) => sized(names.timestamp, digits.into()),
        Type::Instant(digits) => names.instant.map_or_else(|| varchar(32), |name| sized(name, digits.into())),
    }
}

/// A column that is declared so. One whose type has no known name is `fallback`, and the database parses its text.
pub fn column(product: &Product, name: &str, declaration: &str, fallback: Type) -> Column {
    let known = named(product, declaration);
    let ty = known.unwrap_or(if fallback == Type::Bytes { Type::Bytes } else { Type::TEXT });
    let native = Native {
        system: product.name.to_owned(),
        declaration: declaration.to_owned(),
        base: declaration.to_owned(),
        opaque: known.is_none(),
        loose: matches!(ty, Type::Text(Some(_))) && product.sql.has_loose_text,
        ..Native::default()
    };
    Column { native: Some(native), ..Column::new(name, ty) }
}

/// The column as it would be described once it is created.
pub fn column_for(product: &Product, name: &str, ty: Type) -> Column {
    column(product, name, &declaration(product, ty), ty)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::product::PRODUCTS;

    #[test]
    fn a_created_column_is_described_as_one_that_holds_its_values() {
        let types = "boolean smallint integer bigint real double decimal(12,2) decimal(38,35) varchar(9) char(3) uuid \
            date time time(0) timestamp timestamp(3) timestamptz binary";
        for product in PRODUCTS {
            for ty in types.split(' ').map(|name| name.parse::<Type>().unwrap()) {
                let created = column_for(product, "c", ty);
                let holds =
                    created.ty.holds(ty) || created.ty.is_text() || (ty == Type::Bool && created.ty.is_number());
                assert!(holds && !created.is_opaque(), "{}: {ty} became {created:?}", product.name);
            }
        }
    }

    #[test]
    fn a_name_means_what_its_product_means_by_it() {
        for (product, declaration, ty) in [
            ("Microsoft SQL Server", "timestamp", "binary"),
            ("Microsoft SQL Server", "nvarchar(max) COLLATE Latin1_General_CI_AS", "text"),
            ("Microsoft SQL Server", "datetime2(7)", "timestamp"),
            ("Oracle", "DATE", "timestamp(0)"),
            ("Oracle", "NUMBER(5,-2)", "numeric"),
            ("Oracle", "VARCHAR2(20 CHAR)", "varchar(20)"),
            ("Oracle", "TIMESTAMP(3) WITH LOCAL TIME ZONE", "timestamptz(3)"),
            ("MariaDB", "bigint(20) unsigned", "decimal(20,0)"),
            ("MariaDB", "datetime", "timestamp(0)"),
        ] {
            assert_eq!(named(Product::named(product), declaration), ty.parse().ok(), "{product}: {declaration}");
        }
    }
}
