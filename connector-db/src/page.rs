//! Builds one result as rows arrive.

use connector_core::{Error, ErrorKind};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    cursor::{MAX_POSITION, write_position},
    engine::{Cell, Dialect, Row},
    plan::Plan,
    render,
    time::Zone,
};

/// What every result begins with.
const OPENING: &str = "{\"rows\":[";

pub(crate) struct Page<'a> {
    plan: &'a Plan,
    dialect: &'static dyn Dialect,
    /// The zone in which timestamps are shown, where the source has one and the result depends on it.
    zone: Option<&'a Zone>,
    max_rows: usize,
    max_bytes: usize,
    json: Vec<u8>,
    /// The positions of all rows that were seen, end to end. That includes the row which did not fit.
    positions: Vec<u8>,
    /// Where each row that was taken ends.
    ends: Vec<RowEnd>,
    /// Set once a row has been seen that is not in the page.
    full: Option<Full>,
    /// Whether some row shows anything but NULLs and zeros, which is what totals over no rows are.
    has_found: bool,
    /// Whether an order column was NULL that the plan takes for never NULL. The rows were then not in the planned order.
    pub(crate) is_stale: bool,
}

#[derive(Clone, Copy)]
struct RowEnd {
    in_json: usize,
    in_positions: usize,
}

/// Why a page takes no more rows.
#[derive(Clone, Copy, PartialEq)]
enum Full {
    OfRows,
    OfBytes,
}

impl<'a> Page<'a> {
    pub(crate) fn new(
        plan: &'a Plan,
        dialect: &'static dyn Dialect,
        zone: Option<&'a Zone>,
        max_rows: usize,
        max_bytes: usize,
    ) -> Self {
        let mut json = Vec::with_capacity(4_096);
        json.extend_from_slice(OPENING.as_bytes());
        Self {
            plan,
            dialect,
            zone,
            max_rows,
            max_bytes,
            json,
            positions: Vec::new(),
            ends: Vec::new(),
            full: None,
            has_found: false,
            is_stale: false,
        }
    }

    /// Takes a row, and says whether there is room for another.
    pub(crate) fn push(&mut self, row: &dyn Row) -> Result<bool, Error> {
        if self.plan.has_cursor {
            for key in &self.plan.order {
                let cell = row.cell(key.cell)?;
                self.is_stale |= matches!(cell, Cell::Null) && !key.value.of_type.nullable;
                write_position(&mut self.positions, cell);
            }
        }
        if self.ends.len() == self.max_rows {
            self.full = Some(Full::OfRows);
            return Ok(false);
        }
        if !self.ends.is_empty() {
            self.json.push(b',');
        }
        for output in &self.plan.outputs {
            self.json.extend_from_slice(&output.label);
            let cell = row.cell(output.cell)?;
            self.has_found |= !matches!(cell, Cell::Null | Cell::Int(0) | Cell::Text(b"0"));
            let selected = &self.plan.cells[output.cell];
            let is_whole = render::cell(&mut self.json, self.dialect, selected, self.zone, cell);
            if !is_whole || self.json.len() > self.max_bytes {
                self.full = Some(Full::OfBytes);
                return Ok(false);
            }
        }
        self.json.push(b'}');
        self.ends.push(RowEnd {
            in_json: self.json.len(),
            in_positions: self.positions.len(),
        });
        Ok(true)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Ends the page at the last row that fits together with its cursor. `seal` makes a cursor of a position.
    pub(crate) fn finish(mut self, seal: impl Fn(&[u8]) -> String) -> Result<String, Error> {
        let mut failure = Error::from(ErrorKind::TooLarge);
        let closing = self.closing();
        loop {
            let paging = match self.full {
                None => "\"has_more\":false".to_owned(),
                Some(Full::OfRows) if !self.plan.has_cursor => "\"has_more\":true".to_owned(),
                Some(_) if !self.plan.has_cursor || self.ends.is_empty() => return Err(failure),
                Some(_) => {
                    let (last, later) = self.last_position();
                    if last.len() > MAX_POSITION {
                        failure = position_too_long();
                        self.drop_last_row();
                        continue;
                    }
                    if later.starts_with(last) {
                        return Err(Error::internal(
                            "two rows have the same `key`, so paging would skip one",
                        ));
                    }
                    format!("\"has_more\":true,\"next_cursor\":\"{}\"", seal(last))
                }
            };
            let tail = format!("],{paging}{closing}");
            let end = self.ends.last().map_or(OPENING.len(), |end| end.in_json);
            if end + tail.len() <= self.max_bytes {
                self.json.truncate(end);
                self.json.extend_from_slice(tail.as_bytes());
                return String::from_utf8(self.json).map_err(Error::internal);
            }
            self.drop_last_row();
        }
    }

    fn drop_last_row(&mut self) {
        self.ends.pop();
        self.full = Some(Full::OfBytes);
    }

    /// The position of the page's last row, and the positions of the rows that were seen after it.
    fn last_position(&self) -> (&[u8], &[u8]) {
        let mut ends = self.ends.iter().rev().map(|end| end.in_positions);
        let end = ends.next().unwrap_or(0);
        let start = ends.next().unwrap_or(0);
        (&self.positions[start..end], &self.positions[end..])
    }

    /// What follows the rows and the cursor.
    fn closing(&self) -> String {
        let mut closing = String::new();
        if let Some(zone) = self.zone {
            closing += &format!(",\"timezone\":\"{}\"", zone.name());
        }
        let if_nothing = if self.has_found {
            None
        } else {
            self.plan.note_if_nothing
        };
        let notes: Vec<&str> = [self.plan.note.as_deref(), if_nothing].into_iter().flatten().collect();
        if !notes.is_empty() {
            closing += &format!(",\"note\":{}", serde_json::Value::from(notes.join(" ")));
        }
        closing + "}"
    }
}

/// How many rows a finished result has, if more follow. A page may end before its limit, since it is bounded in bytes too.
pub(crate) fn rows_before_more(result: &str) -> Option<usize> {
    #[derive(Deserialize)]
    struct Finished {
        rows: Vec<IgnoredAny>,
        has_more: bool,
    }
    let page: Finished = serde_json::from_str(result).ok()?;
    page.has_more.then_some(page.rows.len())
}

fn position_too_long() -> Error {
    let advice = "These rows cannot be paged. Use narrower filters, or a limit that holds all of them.";
    Error::new(ErrorKind::TooLarge, advice)
        .with_cause("the values of `order_by` and `key` pass the 2,000 bytes that a cursor holds")
}
