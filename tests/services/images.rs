//! A refused image costs that image alone.

use super::rules::{Server, Service};
use super::{images_in, png, refusal};
use crate::harness::*;

fn read(shades: &[u8]) -> Vec<Step> {
    shades.iter().map(|shade| call("read", json!({"path": format!("{shade}.png")}))).collect()
}

fn with_images(model: &Model) -> World {
    let world = World::with(model);
    for shade in 0..10 {
        world.write(format!("{shade}.png"), png(2, 2, shade));
    }
    world
}

fn shades_in(request: &Request) -> Vec<u8> {
    images_in(request).iter().map(|image| (0..10).find(|shade| png(2, 2, *shade) == *image).unwrap()).collect()
}

#[test]
fn the_images_at_fault_are_found_among_good_ones_and_another_model_still_gets_them() {
    for api in Api::ALL {
        let model = Model::new(api, |request| match request.results().len() {
            _ if shades_in(request).iter().any(|shade| [2, 4].contains(shade)) => refusal("Could not process image"),
            _ if request.tools().is_empty() => vec![say("OK")],
            0 => read(&[0]),
            1 => read(&[1, 2, 3, 4, 5]),
            6 => read(&[6]),
            _ => vec![say("Done.")],
        });
        let world = with_images(&model);
        assert_eq!(world.ws(&["run", "go"]), "Done.");
        assert_eq!(shades_in(&model.last()), [0, 1, 3, 5, 6], "{api:?}");
        assert_has(&model.last().results()[2], "refused this image");
        assert_eq!(world.notices("s1").matches("Could not process image").count(), 1);

        let before = model.requests().len();
        world.ws(&["server", "restart"]);
        world.ask("s1", "more");
        assert_eq!(model.requests().len(), before + 1);
        let other = Model::replying([]);
        world.add_provider("other", &other);
        world.ws(&["run", "--resume", "s1", "--model", "other/m", "and you?"]);
        assert_eq!(shades_in(&other.last()), [0, 1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn an_only_image_that_is_refused_does_not_blind_the_model() {
    for words in ["You uploaded an unsupported image.", "This model does not support image format bmp"] {
        let model = Model::new(
            Api::Chat,
            move |it| if shades_in(it).contains(&0) { refusal(words) } else { vec![say("Done.")] },
        );
        let world = with_images(&model);
        world.ws(&["run", "see 0.png"]);
        world.ask("s1", "see 1.png");
        assert_eq!(shades_in(&model.last()), [1]);
    }
}

#[test]
fn with_too_many_images_the_oldest_go() {
    for words in ["too much media: 0 document pages + 5 images > 4", "the limit on images is passed"] {
        let model = Model::new(Api::Chat, move |request| match request.results().len() {
            _ if shades_in(request).len() > 4 => refusal(words),
            _ if request.tools().is_empty() => vec![say("OK")],
            count @ 0..10 => read(&[count as u8]),
            _ => vec![say("Done.")],
        });
        with_images(&model).ws(&["run", "go"]);
        let sent = shades_in(&model.last());
        assert!(sent.ends_with(&[8, 9]), "{sent:?}");
        assert_eq!(model.requests().iter().filter(|request| shades_in(request).len() > 4).count(), 1);
    }
}

#[test]
fn claude_takes_a_tall_screenshot_and_summarises_a_conversation_that_has_it() {
    let server = Server::new(Service::Anthropic, |_| vec![say("The gist.")]);
    let world = World::with(&server.model);
    world.write("page.png", png(2, 9000, 0));
    world.ws(&["run", "look at page.png"]);
    world.ws(&["send", "s1", "/compact"]);
    let summarising = server.model.await_request(1);
    assert_eq!(world.wait("s1"), "idle");
    assert_eq!(images_in(&summarising)[0][20..24], 2000u32.to_be_bytes());
    assert_eq!(server.refusals(), [""; 0]);
}
