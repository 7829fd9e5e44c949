//! The functions through which a rewritten expression pays. Their names cannot be written in CEL source.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use ::cel::common::types::{CelBool, CelInt, CelString};
use ::cel::common::value::{BuiltinRef, CowVal, Val};
use ::cel::{Context, DeclarationError, ExecutionError, FunctionContext};
use regex_lite::Regex;

use super::MAX_COST;

/// `@read(value)` pays for the value's size, and returns it.
pub(super) const READ: &str = "@read";
/// `@repeat(range, cost)` pays the cost once for each of the range's items, and returns the range.
pub(super) const REPEAT: &str = "@repeat";
/// `@matches(text, index)` pays for each byte of the text, and tries the expression's pattern of that index.
pub(super) const MATCHES: &str = "@matches";

pub(super) const BYTES_PER_UNIT: usize = 32;
const UNITS_PER_MATCHED_BYTE: u64 = 8;

type Answer<'c, 'v> = Result<CowVal<'c, 'v>, ExecutionError>;
type Function = Box<dyn for<'c, 'v> Fn(&mut FunctionContext<'c, 'v>) -> Answer<'c, 'v> + Send + Sync>;

#[derive(Default)]
pub(super) struct Budget {
    spent: AtomicU64,
    patterns: Mutex<Vec<Arc<Regex>>>,
}

impl Budget {
    pub(super) fn install(context: &mut Context<'_, '_>) -> Result<Arc<Self>, DeclarationError> {
        type Method = for<'c, 'v> fn(&Budget, CowVal<'c, 'v>, usize) -> Option<CowVal<'c, 'v>>;
        let budget = Arc::new(Self::default());
        for (name, method) in [(READ, Self::read as Method), (REPEAT, Self::repeat), (MATCHES, Self::matches)] {
            let budget = budget.clone();
            let function: Function = Box::new(move |call| {
                let mut arguments = std::mem::take(&mut call.args).into_iter();
                let (value, number) = (arguments.next(), arguments.next());
                let number = number.and_then(|n| n.downcast_ref::<CelInt>().map(|n| *n.inner() as usize));
                // Running out is reported by the scope, so what is left to go wrong is the type of a matched text.
                let answer = value.and_then(|value| method(&budget, value, number.unwrap_or(0)));
                answer.ok_or_else(|| ExecutionError::function_error("matches", "it needs a string"))
            });
            context.add_function(name, function)?;
        }
        Ok(budget)
    }

    pub(super) fn use_patterns(&self, patterns: &[Arc<Regex>]) {
        *self.patterns.lock().unwrap_or_else(PoisonError::into_inner) = patterns.to_vec();
    }

    pub(super) fn is_spent(&self) -> bool {
        self.spent.load(Relaxed) > MAX_COST
    }

    fn pay(&self, units: u64) -> Option<()> {
        self.spent.fetch_add(units.min(MAX_COST + 1), Relaxed);
        (!self.is_spent()).then_some(())
    }

    fn weigh(&self, value: &dyn Val) -> Option<()> {
        self.pay(1)?;
        match value.as_builtin() {
            BuiltinRef::String(text) => self.pay((text.inner().len() / BYTES_PER_UNIT) as u64),
            BuiltinRef::Bytes(bytes) => self.pay((bytes.inner().len() / BYTES_PER_UNIT) as u64),
            BuiltinRef::List(list) => list.inner().iter().try_for_each(|item| self.weigh(item.as_ref())),
            BuiltinRef::Map(map) => {
                map.inner().iter().try_for_each(|(key, item)| self.weigh(key.inner()).and(self.weigh(item.as_ref())))
            }
            BuiltinRef::Optional(optional) => optional.inner().map_or(Some(()), |item| self.weigh(item)),
            _ => Some(()),
        }
    }

    fn read<'c, 'v>(&self, value: CowVal<'c, 'v>, _: usize) -> Option<CowVal<'c, 'v>> {
        self.weigh(value.as_ref()).map(|()| value)
    }

    fn repeat<'c, 'v>(&self, range: CowVal<'c, 'v>, cost: usize) -> Option<CowVal<'c, 'v>> {
        let items = range.as_sizer().map_or(1, |sizer| *sizer.size().inner() as u64);
        self.pay(items.saturating_mul(cost as u64)).map(|()| range)
    }

    fn matches<'c, 'v>(&self, text: CowVal<'c, 'v>, index: usize) -> Option<CowVal<'c, 'v>> {
        let text = text.downcast_ref::<CelString>()?.inner();
        self.pay((text.len() as u64 + 1) * UNITS_PER_MATCHED_BYTE)?;
        let patterns = self.patterns.lock().unwrap_or_else(PoisonError::into_inner);
        Some(CowVal::owned(CelBool::from(patterns.get(index)?.is_match(text))))
    }
}
