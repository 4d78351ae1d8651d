//! The search on curves whose answers are known.

use super::*;

/// Every goal reads `curve`, or the value itself if its metric is `cost`.
struct Curve<'a> {
    goals: &'a [Goal],
    accepts: &'a dyn Fn(u64) -> bool,
    curve: &'a dyn Fn(u64) -> f64,
}

impl Model for Curve<'_> {
    type Stop = ();

    fn refusal(&self, value: u64) -> Option<String> {
        (!(self.accepts)(value)).then(String::new)
    }

    fn run(&mut self, values: &[u64]) -> Result<Vec<Trial>, ()> {
        let trial = |&value: &u64| {
            assert!((self.accepts)(value), "{value} is refused");
            let read = |goal: &Goal| match goal.metric.as_str() {
                "cost" => value.into(),
                _ => Metric::Number((self.curve)(value)),
            };
            Trial { readings: self.goals.iter().map(read).collect(), headline: None }
        };
        Ok(values.iter().map(trial).collect())
    }
}

/// The answer, why the growth ended, and the values tried.
fn search(
    goals: &str,
    grid: Grid,
    accepts: &dyn Fn(u64) -> bool,
    curve: &dyn Fn(u64) -> f64,
) -> (Option<u64>, End, Vec<u64>) {
    let goals: Vec<_> = goals.split(' ').map(|goal| Goal::parse(goal).ok().unwrap()).collect();
    let bounds = Bounds { grid, least: grid.ceiling(1), most: 1 << 24, own: None, grow_to: 64 };
    let mut search = Search::new(&goals, bounds);
    search.run(&mut Curve { goals: &goals, accepts, curve }).unwrap();
    (search.answer(), search.end, search.trials.into_keys().collect())
}

const ANY: Grid = Grid::MultiplesOf(1);

fn knee(value: u64) -> f64 {
    value.min(1000) as f64
}

#[test]
fn every_threshold_is_found_exactly_in_few_runs() {
    for goal in 1..=1000_u64 {
        for grid in [ANY, Grid::MultiplesOf(8), Grid::PowersOfTwo] {
            let (answer, _, tried) = search(&format!("y>={goal}"), grid, &|it| it >= 18, &knee);
            assert_eq!(answer, Some(grid.ceiling(goal.max(18))));
            assert!(tried.len() <= 22 && tried.iter().all(|&it| grid.floor(it) == it), "{tried:?}");
        }
    }
}

#[test]
fn a_share_of_the_best_waits_for_the_plateau() {
    let (answer, end, tried) = search("y>=99%", ANY, &|_| true, &knee);
    assert_eq!((answer, end, tried.last()), (Some(990), End::Plateau, Some(&8192)));
    assert_eq!(search("y<=125%", ANY, &|_| true, &|it| 1.0 / knee(it)).0, Some(800));
}

#[test]
fn a_flat_start_is_no_plateau() {
    assert_eq!(search("y>=1", ANY, &|_| true, &|it| f64::from(it >= 50)).0, Some(50));
}

#[test]
fn a_window_between_two_doublings_is_found() {
    assert_eq!(search("y>=700 cost<=701", ANY, &|_| true, &knee).0, Some(700));
    assert_eq!(search("y>=700 cost<=699", ANY, &|_| true, &knee).0, None);
}

#[test]
fn refused_values_are_stepped_around() {
    assert_eq!(search("y>=300", ANY, &|it| it % 16 == 0, &knee).0, Some(304));
    assert_eq!(search("y>=1", ANY, &|it| it >= 700, &knee).0, Some(700));
    let (answer, end, tried) = search("y>=400", ANY, &|it| it <= 300, &knee);
    assert_eq!((answer, end, tried.last()), (None, End::Refused, Some(&300)));
}

#[test]
fn a_dip_just_below_the_answer_does_not_hide_a_smaller_one() {
    let dip = |value| if (767..770).contains(&value) { 0.0 } else { knee(value) };
    assert_eq!(search("y>=600", ANY, &|_| true, &dip).0, Some(600));
}
