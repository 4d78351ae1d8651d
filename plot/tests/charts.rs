//! What a chart shows for usual values, and that it survives odd ones.

use nvlsim_plot::{Axis, Chart, Point, Series, Style, Unit, number};

fn draw(x: Axis, y: Axis, style: Style, points: &[(f64, f64)]) -> String {
    let mut chart = Chart::new("title", x, y);
    let points = points.iter().map(|&(x, y)| Point::new(x, y)).collect();
    chart.series.push(Series::new("", 0, style, points));
    chart.svg().0
}

/// The labels of the upright axis and of the level one, each with its pixel.
fn ticks(svg: &str) -> [Vec<(String, f64)>; 2] {
    let document = roxmltree::Document::parse(svg).unwrap();
    [("end", "y"), ("middle", "x")].map(|(anchor, along)| {
        let group = document.descendants().find(|it| it.attribute("text-anchor") == Some(anchor));
        let tick = |it: roxmltree::Node<'_, '_>| {
            (it.text().unwrap().to_owned(), it.attribute(along).unwrap().parse().unwrap())
        };
        group.unwrap().children().map(tick).collect()
    })
}

fn words(ticks: &[(String, f64)]) -> String {
    ticks.iter().map(|(label, _)| label.as_str()).collect::<Vec<_>>().join("|")
}

fn axis(unit: Unit) -> Axis {
    Axis::new("", unit).logarithmic_where_fit()
}

fn level(unit: Unit, values: impl IntoIterator<Item = f64>) -> Vec<(String, f64)> {
    let points: Vec<_> = values.into_iter().map(|x| (x, 1.0)).collect();
    let [_, level] = ticks(&draw(axis(unit), axis(Unit::Plain), Style::Curve, &points));
    level
}

fn upright(values: &[f64]) -> String {
    let points: Vec<_> = values.iter().map(|&y| (1.0, y)).collect();
    words(&ticks(&draw(axis(Unit::Plain), axis(Unit::Plain), Style::Dots, &points))[0])
}

#[test]
fn ticks_are_round_and_have_units() {
    let doublings = (3..=33).map(|power| (1_u64 << power) as f64);
    assert_eq!(words(&level(Unit::Bytes, doublings)), "32 B|1 KiB|32 KiB|1 MiB|32 MiB|1 GiB");
    assert_eq!(words(&level(Unit::Prefixed("s"), [1e-8, 1e-7, 1e-6])), "10 ns|100 ns|1 µs");
    assert_eq!(words(&level(Unit::Plain, [1e-5, 1e-4, 1e-3])), "1e-5|1e-4|1e-3");
    let loads = (1..=20).map(|step| f64::from(step) / 20.0);
    assert_eq!(words(&level(Unit::Plain, loads)), "0.1|0.2|0.3|0.4|0.5|0.6|0.7|0.8|0.9|1");
    assert_eq!(words(&level(Unit::Plain, [1.000001, 1.000002])), "1.000001|1.000002");
    assert_eq!(upright(&[3.0, 200.0, 300.0, 472.0]), "0|100|200|300|400|500");
    assert_eq!(upright(&[-3.0, 7.0]), "-4|-2|0|2|4|6|8");
    assert_eq!(upright(&[12.0, 13.0, 90.0, 30_000.0]), "10|100|1000|10000");
    assert_eq!([0.1 + 0.2, 123_456.7, 1e-9, -0.0].map(number), ["0.3", "123457", "1e-9", "0"]);
}

#[test]
fn zero_stands_before_a_logarithmic_axis() {
    let ticks = level(Unit::Plain, [0.0, 1e-9, 1e-8, 1e-7]);
    assert_eq!(words(&ticks), "0|1e-9|1e-8|1e-7");
    let [zero, a, b, c] = [0, 1, 2, 3].map(|tick| ticks[tick].1);
    assert!(zero + 30.0 < a && (2.0 * b - a - c).abs() < 0.3, "{ticks:?}");
}

#[test]
fn a_point_lies_at_its_ticks_and_a_failed_one_breaks_the_line() {
    let points = [(1.0, 20.0), (2.0, 40.0), (3.0, f64::NAN), (4.0, 60.0)];
    let svg = draw(axis(Unit::Count), axis(Unit::Plain), Style::Curve, &points);
    let [upright, level] = ticks(&svg);
    let y =
        |label| ((upright.iter().find(|it| it.0 == label).unwrap().1 - 4.0) * 10.0).round() / 10.0;
    let line = format!("d=\"M{} {} {} {}\"", level[0].1, y("20"), level[1].1, y("40"));
    let cross = format!("d=\"M{} {}m-4-4l8 8", level[2].1, y("0"));
    assert!(svg.contains(&line) && svg.contains(&cross) && svg.contains("no result"), "{svg}");
}

#[test]
fn any_values_give_a_small_picture_with_ticks_and_finite_places() {
    let odd =
        [0.0, 5.0, 5.0 + 1e-15, -2.0, 1e-310, 1e-30, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    let pairs = odd.iter().flat_map(|&a| odd.map(|b| vec![(a, a), (b, b)]));
    for points in pairs.chain([Vec::new()]) {
        for unit in [Unit::Plain, Unit::Count, Unit::Bytes, Unit::Prefixed("s")] {
            for axis in [axis(unit.clone()), Axis::new("", unit).logarithmic()] {
                let svg = draw(axis.clone(), axis, Style::Curve, &points);
                assert!(!svg.contains("NaN") && !svg.contains("inf") && svg.len() < 4000, "{svg}");
                assert!(ticks(&svg).iter().all(|ticks| !ticks.is_empty()), "{points:?}: {svg}");
            }
        }
    }
}

#[test]
fn names_stay_text() {
    let name = "<a b=\"&\u{1}\">]]>";
    let x = Axis::new(name, Unit::Names(vec![name.to_owned(); 12]));
    let mut chart = Chart::new(name, x, Axis::new(name, Unit::Plain));
    let mut point = Point::new(0.0, 1.0);
    point.note = Some(name.to_owned());
    chart.legend = name.to_owned();
    chart.series.push(Series::new(name, 0, Style::Bars, vec![point]));
    let svg = chart.svg().0;
    let document = roxmltree::Document::parse(&svg).unwrap();
    let shown = name.replace('\u{1}', "\u{fffd}");
    let texts = document.descendants().filter(|it| it.is_text() && it.text() == Some(&shown));
    assert_eq!(texts.count(), 12 + 6);
    assert!(!document.descendants().any(|it| it.has_tag_name("a")));
}
