//! Both ledgers as one series of running totals, so that any window is a binary search.

use loopx_proto::{Budget, Dur, Spent, Time, Usage};

/// Turns, slots, tokens, millionths of a dollar, and the number of turns that reported a cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Spend([u64; 5]);

impl Spend {
    pub(crate) const TURN: Self = Self([1, 0, 0, 0, 0]);

    pub(crate) fn slots(slots: u64) -> Self {
        Self([0, slots, 0, 0, 0])
    }

    pub(crate) fn of(usage: Option<&Usage>) -> Self {
        let Some(usage) = usage else { return Self::default() };
        Self([0, 0, usage.tokens(), usage.cost_usd.map_or(0, micros), usage.cost_usd.is_some().into()])
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i].saturating_add(other.0[i])))
    }

    pub(crate) fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i].saturating_sub(other.0[i])))
    }
}

impl From<Spend> for Spent {
    fn from(Spend([turns, slots_spent, tokens, micros, costed]): Spend) -> Self {
        Self { slots_spent, turns, tokens, cost_usd: (costed > 0).then(|| micros as f64 / 1e6) }
    }
}

fn micros(dollars: f64) -> u64 {
    (dollars * 1e6).round() as u64
}

/// A budget in the units and order of [`Spend`].
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    window: Dur,
    most: [Option<u64>; 4],
}

impl From<&Budget> for Limits {
    fn from(budget: &Budget) -> Self {
        Self { window: budget.window, most: [budget.turns, budget.slots, budget.tokens, budget.cost_usd.map(micros)] }
    }
}

impl Limits {
    pub(crate) fn has_zero(&self) -> bool {
        self.most.contains(&Some(0))
    }

    /// `weight` parts in `all`, rounded up.
    pub(crate) fn share(self, weight: u64, all: u64) -> Self {
        let share = |most: u64| (u128::from(most) * u128::from(weight)).div_ceil(u128::from(all.max(weight))) as u64;
        Self { most: self.most.map(|most| most.map(share)), ..self }
    }
}

#[apply(crate::stored!)]
#[derive(Default)]
pub(crate) struct Ledger {
    /// The total after each charge, oldest first.
    points: Vec<(Time, Spend)>,
}

impl Ledger {
    const MOST_POINTS: usize = 4_096;

    pub(crate) fn total(&self) -> Spend {
        self.points.last().map(|&(_, total)| total).unwrap_or_default()
    }

    pub(crate) fn charge(&mut self, at: Time, spend: Spend, window: Dur) {
        if spend == Spend::default() {
            return;
        }
        let total = self.total().plus(spend);
        self.points.pop_if(|(last, _)| *last >= at);
        self.points.push((at, total));
        if self.points.len() > Self::MOST_POINTS {
            self.thin(at, window);
        }
    }

    /// Dropping a point books its charge at the next one, so a budget may lift a little late but never early.
    fn thin(&mut self, now: Time, window: Dur) {
        let mut kept: Option<Time> = None;
        self.points.reverse();
        self.points.retain(|&(at, _)| {
            let gap = (window.0 / 1_024).max(now.since(at).0.saturating_sub(window.0) / 128);
            let keep = kept.is_none_or(|later| later.since(at).0 > gap);
            if keep {
                kept = Some(at);
            }
            keep
        });
        self.points.reverse();
    }

    pub(crate) fn charges(&self) -> impl Iterator<Item = (Time, Spend)> {
        self.points
            .iter()
            .scan(Spend::default(), |before, &(at, total)| Some((at, total.minus(std::mem::replace(before, total)))))
    }

    /// What was charged later than `start`.
    pub(crate) fn since(&self, start: Time) -> Spend {
        let before = &self.points[..self.points.partition_point(|&(at, _)| at <= start)];
        self.total().minus(before.last().map(|&(_, total)| total).unwrap_or_default())
    }

    /// What was charged later than `start`, up to and at `end`.
    pub(crate) fn between(&self, start: Time, end: Time) -> Spend {
        self.since(start).minus(self.since(end))
    }

    /// While a limit is spent, the time at which none is. Charges before `first` do not count.
    pub(crate) fn lifts_at(&self, limits: Limits, now: Time, first: Time) -> Option<Time> {
        let total = self.total();
        let lifts = limits.most.iter().enumerate().filter_map(|(unit, most)| {
            let excess = total.0[unit].checked_sub((*most)?)?;
            // The last charge that has to leave the window.
            let &(at, _) = self.points.get(self.points.partition_point(|(_, sum)| sum.0[unit] <= excess))?;
            (at >= first).then_some(at + limits.window)
        });
        lifts.max().filter(|&lifts| lifts > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_stays_small_and_never_lifts_a_budget_early() {
        let window = Dur::hours(1);
        let limits = Limits { window, most: [Some(1_000), None, None, None] };
        let mut ledger = Ledger::default();
        for second in 1..=100_000 {
            let now = Time(second * 1_000);
            ledger.charge(now, Spend::TURN, window);
            assert!(ledger.points.len() <= Ledger::MOST_POINTS);
            // At one turn a second, the limit lifts when the 1,000th turn back leaves the window.
            let exact = (second >= 1_000).then(|| now - Dur::seconds(999) + window);
            let lifts = ledger.lifts_at(limits, now, Time(0));
            assert!(lifts >= exact && lifts <= exact.map(|exact| exact + Dur(window.0 / 512)), "{second}");
        }
        assert_eq!(Spent::from(ledger.total()).turns, 100_000);
    }
}
