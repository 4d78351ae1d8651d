//! Well-formed Chakra traces of up to four ranks, so that every input reaches the matching.

#![no_main]

use nvlsim_workload::trace::Format;

/// A field of under 128 bytes.
fn nested(field: u8, bytes: &[u8]) -> Vec<u8> {
    [&[field << 3 | 2, bytes.len() as u8], bytes].concat()
}

fn attribute(name: &str, value: u8) -> Vec<u8> {
    nested(10, &[&nested(1, name.as_bytes())[..], &[9 << 3, value]].concat())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&ranks, nodes)) = data.split_first() else { return };
    let mut files = vec![(0, [&[3], &nested(1, b"1")[..]].concat()); usize::from(ranks % 4) + 1];
    // Each node goes to the ranks in its mask, so that they often agree.
    for &[mask, kind, peer, wait] in nodes.as_chunks().0.iter().take(100) {
        for (_, (count, file)) in (0..).zip(&mut files).filter(|(rank, _)| mask >> rank & 1 == 1) {
            let waits = Vec::from_iter((*count > 0).then(|| wait % (*count + wait / 250)));
            let node = [
                vec![1 << 3, *count, 3 << 3, 4 + kind % 4, 7 << 3, wait % 8],
                nested(5, &waits),
                attribute("comm_type", kind / 4 % 10),
                attribute("comm_size", peer >> 3),
                attribute(if kind % 4 == 1 { "comm_dst" } else { "comm_src" }, peer % 8),
                attribute("comm_group", mask >> 4 & 3),
                attribute("is_cpu_op", u8::from(mask >> 6 == 3)),
            ];
            let node = node.concat();
            file.push(node.len() as u8);
            file.extend(node);
            *count += 1;
        }
    }
    nvlsim_fuzz::replay(Format::Chakra, &Vec::from_iter(files.iter().map(|(_, file)| &file[..])));
});
