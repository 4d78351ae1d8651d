//! The few lines that end a command: the result, its distance from the wire's limit, and why.

use std::io::{self, Write};

use nvlsim::{LinkCycles, Metric, Report, Status};

/// The columns of the text, without its label.
const WIDTH: usize = 84;

/// Prints the summary of `report`. Each line starts with `prefix`, and the result with `subject`.
pub(super) fn print(
    out: &mut impl Write,
    prefix: &str,
    subject: &str,
    report: &Report,
) -> io::Result<()> {
    let reason = &report.reason;
    let mut parts = vec![("Result", format!("{subject}{}", result(report)))];
    let is_complete = reason.limit != "unknown";
    if is_complete {
        parts.push(("Wire", against_the_wire(report)));
        parts.push(("Limited by", format!("{}. {}", reason.limit, reason.sentence)));
    } else {
        parts.push(("Limited by", reason.sentence.clone()));
    }
    parts.extend((!reason.keys.is_empty()).then(|| ("To change", reason.keys.join(", "))));
    parts.extend(reason.busiest_link.as_ref().map(|link| ("Busiest link", cycles(link))));
    for (label, text) in parts {
        for (number, line) in wrap(&text).iter().enumerate() {
            let label = if number == 0 { format!("{label}:") } else { String::new() };
            writeln!(out, "{prefix}{label:<13} {line}")?;
        }
    }
    Ok(())
}

/// The summary of the largest collective of a sweep, as comments under its table.
#[derive(Default)]
pub(super) struct Largest(Option<(u64, Vec<u8>)>);

impl Largest {
    /// Takes one run. Of several with the same size, the first stays.
    pub(super) fn consider(&mut self, report: &Report) -> io::Result<()> {
        let size = report.number("size_bytes").unwrap_or(0.0) as u64;
        if self.0.as_ref().is_none_or(|(largest, _)| size > *largest) {
            let mut text = Vec::new();
            print(&mut text, "# ", &format!("at {size} B, "), report)?;
            self.0 = Some((size, text));
        }
        Ok(())
    }

    pub(super) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        self.0.iter().try_for_each(|(_, text)| out.write_all(text))
    }
}

fn result(report: &Report) -> String {
    let number = |name| report.number(name).unwrap_or(0.0);
    let (headline, time) = (number(report.headline()), number("time_us"));
    if report.status != Status::Ok {
        return format!("none; the run ended with status `{}`", report.status.name());
    }
    let words = match report.headline() {
        "busbw_gbs" => format!("{} GB/s of bus bandwidth, in {time:.2} us", figure(headline)),
        "bandwidth_gbs" => format!("{} GB/s, in {time:.2} us", figure(headline)),
        "latency_ns" => format!("{headline:.1} ns for each load"),
        "accepted_load" => format!(
            "a load of {headline:.3} accepted, of {} offered, with a mean latency of {:.1} cycles",
            number("offered_load"),
            number("latency_mean_cycles")
        ),
        _ if report.metric("exposed_communication_us").is_some() => format!(
            "a step of {time:.2} us; the mean GPU computes for {:.2} us, and communicates for {:.2} us, \
             of which {:.2} us are exposed",
            number("compute_us"),
            number("communication_us"),
            number("exposed_communication_us")
        ),
        _ => format!("finished in {time:.3} us"),
    };
    let is_extrapolated = report.metric("extrapolated") == Some(Metric::Flag(true));
    if is_extrapolated { words + " (extrapolated)" } else { words }
}

/// Two decimals, or two digits of a number that is too small for that.
fn figure(value: f64) -> String {
    if value > 0.0 && value < 0.1 { format!("{value:.1e}") } else { format!("{value:.2}") }
}

fn against_the_wire(report: &Report) -> String {
    let percent = report.number("wire_limit_pct").unwrap_or(0.0);
    format!("{percent:.1}% of the limit, at which one link would send new packets all the time")
}

fn cycles(link: &LinkCycles) -> String {
    let parts = link.parts();
    let shares = parts.iter().zip(thousandths(parts.map(|(_, cycles)| cycles)));
    let shares: Vec<_> =
        shares.map(|((name, _), it)| format!("{name} {}.{}%", it / 10, it % 10)).collect();
    format!("{}, over {} flit cycles\n{}", link.path, link.total(), shares.join(", "))
}

/// Each of `counts` in thousandths of their sum, rounded so that they add up to 1000.
fn thousandths<const N: usize>(counts: [u64; N]) -> [u128; N] {
    let total = counts.iter().map(|&count| u128::from(count)).sum::<u128>().max(1);
    let scaled = counts.map(|count| u128::from(count) * 1000);
    let mut shares = scaled.map(|count| count / total);
    let mut places: Vec<_> = (0..N).filter(|&place| scaled[place] % total > 0).collect();
    places.sort_by_key(|&place| std::cmp::Reverse(scaled[place] % total));
    let missing = 1000 - shares.iter().sum::<u128>();
    places.into_iter().take(missing as usize).for_each(|place| shares[place] += 1);
    shares
}

fn wrap(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines() {
        let first = lines.len();
        for word in paragraph.split(' ') {
            match lines[first..].last_mut() {
                Some(line) if line.len() + 1 + word.len() <= WIDTH => *line += &format!(" {word}"),
                _ => lines.push(word.to_owned()),
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounded_shares_add_up_and_nothing_comes_from_nothing() {
        assert_eq!(thousandths([1, 0, 1, 1]), [334, 0, 333, 333]);
        assert_eq!(thousandths([u64::MAX, 1, u64::MAX]), [500, 0, 500]);
        assert_eq!(thousandths([0, 0]), [0, 0]);
    }
}
