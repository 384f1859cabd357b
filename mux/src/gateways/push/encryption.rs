//! Encrypting a push so that only its browser can read it, as RFC 8291 says.

use anyhow::{Context, Result, ensure};
use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::agreement::{ECDH_P256, PrivateKey, UnparsedPublicKey, agree};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ws_api::device::SubscribeToPush;

use crate::gateways::code::random_bytes;

/// Every service takes a body of 4,096 bytes, which leaves this for the text.
const MAX_TEXT_BYTES: usize = 3993;
const RECORD_SIZE: u32 = 4096;
const LAST_RECORD: u8 = 2;
const PUBLIC_KEY_BYTES: usize = 65;

/// The keys of a browser's subscription.
pub struct Recipient {
    public_key: [u8; PUBLIC_KEY_BYTES],
    secret: [u8; 16],
}

fn decode<const N: usize>(text: &str, name: &str) -> Result<[u8; N]> {
    let bytes = BASE64.decode(text.trim_end_matches('=')).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.with_context(|| format!("{name} has to be {N} bytes in base64url"))
}

/// HKDF with SHA-256, for a result of one block.
fn derive(salt: &[u8], secret: &[u8], info: &[u8]) -> hmac::Tag {
    let sign = |key: &[u8], data: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), data);
    sign(sign(salt, secret).as_ref(), &[info, &[1]].concat())
}

impl Recipient {
    pub fn of(subscription: &SubscribeToPush) -> Result<Self> {
        Ok(Self { public_key: decode(&subscription.p256dh, "p256dh")?, secret: decode(&subscription.auth, "auth")? })
    }

    /// Gives a body in the `aes128gcm` encoding.
    pub fn encrypt(&self, text: &[u8]) -> Result<Vec<u8>> {
        ensure!(text.len() <= MAX_TEXT_BYTES, "a push has at most {MAX_TEXT_BYTES} bytes");
        let own_key = PrivateKey::generate(&ECDH_P256).ok().context("no key can be made")?;
        self.encrypt_with(&own_key, random_bytes()?, text).ok().context("p256dh is not a key on the curve P-256")
    }

    fn encrypt_with(&self, own_key: &PrivateKey, salt: [u8; 16], text: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let own_public_key = own_key.compute_public_key()?;
        let own_public_key = own_public_key.as_ref();
        let info = [b"WebPush: info\0".as_slice(), &self.public_key, own_public_key].concat();
        let peer = UnparsedPublicKey::new(&ECDH_P256, self.public_key);
        let material = agree(own_key, peer, Unspecified, |shared| Ok(derive(&self.secret, shared, &info)))?;
        let key = derive(&salt, material.as_ref(), b"Content-Encoding: aes128gcm\0");
        let nonce = derive(&salt, material.as_ref(), b"Content-Encoding: nonce\0");

        let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key.as_ref()[..AES_128_GCM.key_len()])?);
        let nonce = Nonce::try_assume_unique_for_key(&nonce.as_ref()[..AES_128_GCM.nonce_len()])?;
        let mut record = [text, &[LAST_RECORD]].concat();
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut record)?;
        Ok([salt.as_slice(), &RECORD_SIZE.to_be_bytes(), &[PUBLIC_KEY_BYTES as u8], own_public_key, &record].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worked_example_of_rfc_8291_comes_out_exactly() {
        let public_key = "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4";
        let recipient = Recipient {
            public_key: decode(public_key, "").unwrap(),
            secret: decode("BTBZMqHH6r4Tts7J_aSIgg", "").unwrap(),
        };
        let own_key = decode::<32>("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw", "").unwrap();
        let own_key = PrivateKey::from_private_key(&ECDH_P256, &own_key).unwrap();
        let salt = decode("DGv6ra1nlYgDCS1FRnbzlw", "").unwrap();
        let body = recipient.encrypt_with(&own_key, salt, b"When I grow up, I want to be a watermelon").unwrap();
        assert_eq!(
            BASE64.encode(body),
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl\
             7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN"
        );
        assert_eq!(recipient.encrypt(&[b'a'; MAX_TEXT_BYTES]).unwrap().len(), 4096);
    }
}
