//! A static compatibility site, made from the tables: one page that compares the hosts, and each one's claims and changes.

mod changelog;
mod host;
mod overview;
mod parts;

pub(crate) use parts::is_a_page;

use crate::file_error::FileError;
use crate::table::Tables;

/// Each page with the name of its file. They need no other file and no network.
pub(crate) fn pages(tables: &Tables) -> Result<Vec<(String, String)>, FileError> {
    let mut pages = vec![("index.html".to_owned(), overview::page(tables)?.into_string())];
    for table in tables.iter() {
        pages.push((parts::file_name(table), host::page(tables, table)?.into_string()));
        pages.extend(changelog::pages(tables, table)?);
    }
    Ok(pages)
}
