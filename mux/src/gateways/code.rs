//! Pairing codes: short enough to type, and with 60 bits, far too many to guess.

use anyhow::{Context, Result};

/// It lacks the letters that are taken for digits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const GROUP: usize = 4;

/// These come from the system, so they are fit for secrets.
pub(super) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).ok().context("the system gives no random numbers")?;
    Ok(bytes)
}

/// As in `7K2M-Q9XD-41BZ`.
pub fn generate() -> Result<String> {
    let characters =
        random_bytes::<{ 3 * GROUP }>()?.map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]));
    Ok(characters.chunks(GROUP).map(String::from_iter).collect::<Vec<_>>().join("-"))
}

/// It is the same however the code was typed. Comparing digests also takes no time that depends on the code.
pub fn digest(typed: &str) -> String {
    let plain = |character: char| match character.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        other => other,
    };
    let code: String = typed.chars().filter(|character| character.is_alphanumeric()).map(plain).collect();
    ws_agent::sha256(code.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_the_same_however_it_is_typed_and_no_two_are_alike() {
        assert_eq!(digest(" 7k2m qoxd–4lbz\n"), digest("7K2M-Q0XD-41BZ"));
        assert_ne!(digest("7K2M-Q0XD-41BY"), digest("7K2M-Q0XD-41BZ"));
        let digests: std::collections::BTreeSet<_> = (0..1000).map(|_| digest(&generate().unwrap())).collect();
        assert_eq!(digests.len(), 1000);
    }
}
