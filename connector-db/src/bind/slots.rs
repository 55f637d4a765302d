//! The numbered slots that hold a call's values, and the tests that refer to them.

use super::scalar::is_decimal;
use crate::{Operator, engine::Param, plan::Form};

/// The most digits after the point that the SQL casts a number to.
const MAX_SCALE: usize = 30;

/// The values of one call, in the order of their slots.
#[derive(Default)]
pub(crate) struct Slots {
    pub(super) kinds: Vec<SlotKind>,
    pub(super) params: Vec<Param>,
}

impl Slots {
    pub(super) fn bind(&mut self, param: Param) -> Slot {
        let slot = Slot {
            index: self.params.len() as u32,
            kind: SlotKind::of(&param),
        };
        self.kinds.push(slot.kind);
        self.params.push(param);
        slot
    }

    /// Binds `param`, and gives the test that compares a value in this form with it.
    pub(crate) fn compare(&mut self, form: Form, operator: Operator, param: Param) -> Test {
        Test::Compare(form, operator, self.bind(param))
    }
}

/// Where a value goes, and what the SQL may know of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    pub(crate) index: u32,
    pub(crate) kind: SlotKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SlotKind {
    Int,
    Real,
    /// If the text is a number, `scale` is how many digits it has after the point.
    Text {
        scale: u8,
    },
    Blob,
    RawText,
}

impl SlotKind {
    fn of(param: &Param) -> Self {
        match param {
            Param::Int(_) => Self::Int,
            Param::Real(_) => Self::Real,
            Param::Text(text) => {
                let scale = match text.split_once('.') {
                    Some((_, fraction)) if is_decimal(text) => fraction.len().min(MAX_SCALE),
                    _ => 0,
                };
                Self::Text { scale: scale as u8 }
            }
            Param::Blob(_) => Self::Blob,
            Param::RawText(_) => Self::RawText,
        }
    }
}

/// What a [`Check`](crate::plan::Check) has come to in one call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Test {
    Compare(Form, Operator, Slot),
    Null(Form),
    NotNull,
    Not(Box<Self>),
    All(Vec<Self>),
    /// If the list is empty, no row passes.
    Any(Vec<Self>),
}

impl Test {
    pub(crate) const NEVER: Self = Self::Any(Vec::new());

    /// The test that a value is there and fails this one. As in SQL, NULL passes neither.
    pub(crate) fn opposite(self) -> Self {
        Self::All(vec![Self::NotNull, Self::Not(Box::new(self))])
    }

    /// The slots of the values that it compares with.
    pub(crate) fn slots(&self) -> Vec<Slot> {
        match self {
            Self::Compare(_, _, slot) => vec![*slot],
            Self::Null(_) | Self::NotNull => Vec::new(),
            Self::Not(test) => test.slots(),
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::slots).collect(),
        }
    }

    /// Whether it compares the value with anything but by plain equality.
    pub(crate) fn has_other_than_equality(&self) -> bool {
        match self {
            Self::Compare(form, operator, _) => *form != Form::Plain || *operator != Operator::Equal,
            Self::Null(form) => *form != Form::Plain,
            Self::NotNull => false,
            Self::Not(_) => true,
            Self::All(tests) | Self::Any(tests) => tests.iter().any(Self::has_other_than_equality),
        }
    }
}
