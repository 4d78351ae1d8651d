//! Both ends' credit counts, against a plain account of what each channel holds.

use nvlsim_rtl_model::Random;

use super::*;

#[test]
fn counts_wrap() {
    let mut held = CreditsHeld::new((32, 0));
    held.counts[0] = (u32::MAX - 3, u32::MAX - 3);
    held.spend(0, 17);
    assert!(held.covers(0, 15) && !held.covers(0, 16));
    held.update(0, 13);
    assert!(held.are_all_back());
}

#[test]
fn a_new_sender_learns_who_holds_the_pool() {
    let (mut held, mut owed) = (CreditsHeld::new((10, 20)), CreditsOwed::new((10, 20)));
    owed.occupy(1, 25);
    held.drain(2);
    owed.reset();
    let most = [0, 1].map(|vc| {
        owed.refresh(vc);
        held.update(vc, owed.in_header().1);
        [0, 1].map(|vc| (1..40).filter(|&credits| held.covers(vc, credits)).count())
    });
    assert_eq!(most, [[10, 0], [15, 5]]);
}

#[test]
#[should_panic(expected = "without credits")]
fn the_receiver_notices_an_overrun_pool() {
    let mut owed = CreditsOwed::new((10, 20));
    owed.occupy(0, 25);
    owed.occupy(1, 16);
}

#[test]
fn a_packet_takes_whole_credits() {
    let unit = CreditUnit::new(4);
    assert_eq!([1, 4, 5, 17].map(|flits| unit.for_packet(flits)), [1, 1, 2, 5]);
    assert_eq!(unit.in_buffers(Buffers::new(19, 9)), (4, 2));
}

#[test]
fn channels_take_turns_and_a_header_moves_a_count_by_at_most_255() {
    let mut owed = CreditsOwed::new((1024, 0));
    assert!(owed.announce(0, 1, 200));
    for (vc, credits) in [(0, 5), (1, 100)] {
        assert!(!owed.announce(0, vc, credits));
        owed.defer(vc, credits);
    }
    let headers = [0, 1, 2].map(|slot| {
        assert!(owed.fill_header(slot) && !owed.fill_header(slot));
        owed.in_header()
    });
    assert_eq!(headers, [(1, 255), (0, 5), (1, 300)]);
    assert!(!owed.has_news());
}

/// Random traffic on every channel, whose credits go back as the link layer would send them.
#[test]
fn a_sender_may_send_exactly_what_fits_by_the_counts_that_it_has_heard() {
    let mut random = Random::new(1, "credits");
    for sizes @ (reserve, pool) in [(10, 0), (4, 12), (300, 500)] {
        let (mut held, mut owed) = (CreditsHeld::new(sizes), CreditsOwed::new(sizes));
        // For each channel, the credits ever spent, ever freed, and heard of by the sender.
        let [mut spent, mut freed, mut heard] = [[0; MAX_VCS]; 3];
        let excess = |used: u32| used.saturating_sub(reserve);
        let (mut slot, mut before_slot) = (0, heard);
        for step in 0..1000 {
            let vc = random.below(MAX_VCS as u64) as u8;
            let (own, credits) = (usize::from(vc), 1 + random.below(reserve.into()) as u32);
            let mut wanted: [u32; MAX_VCS] = std::array::from_fn(|vc| spent[vc] - heard[vc]);
            wanted[own] += credits;
            let fits = wanted.map(excess).iter().sum::<u32>() <= pool;
            assert_eq!(held.covers(vc, credits), fits);
            // Towards the end nothing moves but headers.
            match if step < 950 { random.below(3) } else { 0 } {
                0 => (slot, before_slot) = (slot + 1, heard),
                1 if fits => {
                    held.spend(vc, credits);
                    owed.occupy(vc, credits);
                    spent[own] += credits;
                }
                2 if credits <= spent[own] - freed[own] => {
                    owed.vacate(vc, credits);
                    freed[own] += credits;
                    if !owed.announce(slot, vc, credits) {
                        owed.defer(vc, credits);
                    }
                }
                _ => {}
            }
            owed.fill_header(slot);
            let (told, count) = owed.in_header();
            held.update(told, count);
            heard[usize::from(told)] = count;

            let moves = (0..MAX_VCS).map(|vc| heard[vc] - before_slot[vc]).filter(|&by| by > 0);
            assert!(matches!(moves.collect::<Vec<_>>()[..], [] | [..=255]));
            assert_eq!(owed.has_news(), heard != freed);
            assert_eq!(held.are_all_back(), heard == spent);
            assert_eq!(held.counts(vc), (spent[own], heard[own]));
            assert_eq!(held.left(vc), reserve.saturating_sub(spent[own] - heard[own]));
            let lent: u32 = (0..MAX_VCS).map(|vc| excess(spent[vc] - heard[vc])).sum();
            assert_eq!(held.left_in_pool(), pool - lent);
            let used = |vc: usize| spent[vc] - freed[vc];
            assert_eq!(owed.channel(vc), (used(own), reserve.saturating_sub(used(own))));
            let borrowed = (0..MAX_VCS).map(used).map(excess).sum();
            assert_eq!(owed.pool(), (borrowed, pool - borrowed));
        }
        assert!(heard == freed && freed.iter().all(|&credits| credits > reserve));
    }
}

#[test]
fn every_channel_with_news_has_a_header_before_any_has_a_second() {
    for start in 0..MAX_VCS as u8 {
        let mut owed = CreditsOwed::new((1024, 0));
        assert!(owed.announce(0, start, 1));
        (0..MAX_VCS as u8).for_each(|vc| owed.defer(vc, 300));
        for slot in 1..=2 * MAX_VCS as u8 {
            assert!(owed.fill_header(slot.into()));
            assert_eq!(owed.in_header().0, (start + slot) % MAX_VCS as u8);
        }
        assert!(!owed.has_news());
    }
}

#[test]
fn credits_join_a_header_of_their_channel_while_it_has_reach() {
    let mut owed = CreditsOwed::new((1024, 0));
    let joins = [(0, 200), (0, 55), (0, 1), (1, 256), (1, 255)];
    let joins = joins.map(|(slot, credits)| owed.announce(slot, 2, credits));
    assert_eq!((joins, owed.in_header()), ([true, true, false, false, true], (2, 510)));
}

#[test]
fn a_narrower_field_has_less_reach() {
    let mut owed = CreditsOwed::new((1024, 0)).reaching(15);
    assert!(!owed.announce(0, 1, 16));
    owed.defer(1, 16);
    assert!(owed.fill_header(0));
    assert_eq!(owed.in_header(), (1, 15));
}

#[test]
fn an_idle_header_takes_a_whole_count() {
    let mut owed = CreditsOwed::new((1024, 0));
    owed.defer(3, 1000);
    owed.refresh(3);
    assert_eq!((owed.in_header(), owed.has_news()), ((3, 1000), false));
}
