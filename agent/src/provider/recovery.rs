//! Getting a reply from a service that refuses some part of the request: adapt, try again, and remember what worked.

use anyhow::Result;
use ws_log::context::{Context, Entry};
use ws_log::event::{Image, MessageContent, Reply, Stop};
use ws_log::model::{ModelFacts, Quirk};
use ws_log::settings::Effort;

use super::diagnosis::{Refused, Remedy};
use super::exchange::Draft;
use super::history::{self, History};
use super::{Failure, Model, OnProgress, Progress, decoder};

/// Each of an MCP server's tools may take one.
const MAX_REMEDIES: usize = 64;
const MAX_PROBED_IMAGES: usize = 32;
/// How services say that a model takes no images at all.
const BLIND: &[&str] = &[
    "image input",
    "support image",
    "support vision",
    "support multimodal",
    "images are not supported",
    "not a multimodal",
    "vision is not",
    "only supported by certain models",
    "unknown variant `image",
];
/// With these, even such words are about one image.
const ONE_IMAGE: &[&str] = &["format", "mime", "size", "pixel", "dimension", "large", "decode", "corrupt"];
const TOO_MANY_IMAGES: &[&str] = &["too many", "too much", "at most", "number of images", "many-image", "images per"];

/// A remedy that is being tried, with the words that led to it.
struct Trial {
    remedy: Remedy,
    words: String,
}

impl Model {
    /// `history` has to be new, or last used with this same context.
    pub(crate) async fn complete(
        &self,
        context: &Context,
        history: &mut History,
        facts: &ModelFacts,
        show: OnProgress<'_>,
    ) -> Result<Reply> {
        let mut model = self.clone();
        let mut facts = ModelFacts { quirks: self.quirks.of(self), ..facts.clone() };
        let mut trials = Vec::new();
        let mut has_lacked_an_ending = false;
        loop {
            model.is_fast &= !facts.has(&Quirk::NoFastTier);
            let draft = Draft::new(&model, &facts, context, history);
            let failure = match model.send(&draft, history, show).await {
                // Either a gateway has hidden a cut, or this server never says why it stopped. A second reply tells which.
                Ok(reply) if reply.stop == Stop::Partial && !facts.has(&Quirk::NoFinishReason) => {
                    if has_lacked_an_ending {
                        self.quirks.remember(self, [Quirk::NoFinishReason]).await;
                        return Ok(self.accept(reply, trials, show).await);
                    }
                    has_lacked_an_ending = true;
                    continue;
                }
                Ok(reply) => return Ok(self.accept(reply, trials, show).await),
                Err(failure) => failure,
            };
            let Some(error) = failure.service_error().filter(|_| trials.len() < MAX_REMEDIES) else {
                return Err(self.endpoint.explain(&failure));
            };
            // Older Claudes cannot start to think in the middle of a run of calls. That passes, so it is no quirk.
            if error.mentions(&["must start with a thinking block"]) && model.reasoning != Effort::Off {
                model.reasoning = Effort::Off;
                continue;
            }
            let refused = Refused { model: &model, facts: &facts, context, envelope: &draft.envelope, error };
            let remedies = model.remedies(&refused, &trials, show).await;
            if remedies.is_empty() {
                return Err(self.endpoint.explain(&failure));
            }
            for remedy in remedies {
                tracing::debug!(provider = self.endpoint.provider, "a request is adapted and sent again");
                facts.quirks.push(remedy.quirk.clone());
                trials.push(Trial { remedy, words: self.endpoint.quote(&error.message) });
            }
        }
    }

    async fn send(&self, draft: &Draft, history: &History, show: OnProgress<'_>) -> Result<Reply, Failure> {
        let api = self.endpoint.api;
        self.exchange(&draft.outgoing(api, history), &|| decoder(api), show).await
    }

    /// The remedies have worked, so they are remembered and told.
    async fn accept(&self, mut reply: Reply, trials: Vec<Trial>, show: OnProgress<'_>) -> Reply {
        if reply.stop == Stop::Partial {
            reply.stop = Stop::Finished;
        }
        if trials.is_empty() {
            return reply;
        }
        let quirks: Vec<_> = trials.iter().map(|trial| trial.remedy.quirk.clone()).collect();
        self.quirks.remember(self, quirks).await;
        for Trial { remedy, words } in trials {
            show(Progress::Adapted(format!("{} {}. It said: {words}", self.name(), remedy.explanation)));
        }
        reply
    }

    async fn remedies(&self, refused: &Refused<'_>, trials: &[Trial], show: OnProgress<'_>) -> Vec<Remedy> {
        let Refused { error, context, .. } = refused;
        // A summary is the remedy for length, but there is nothing to summarise before the first reply.
        let is_too_heavy = error.status == 413 && (!context.has_replies() || error.mentions(&["image"]));
        if error.is_too_long() && !is_too_heavy {
            return Vec::new();
        }
        if let Some(remedy) = refused.remedy() {
            return vec![remedy];
        }
        if error.is_about_images() || is_too_heavy {
            self.image_remedies(refused, trials, show).await
        } else {
            Vec::new()
        }
    }

    async fn image_remedies(&self, refused: &Refused<'_>, trials: &[Trial], show: OnProgress<'_>) -> Vec<Remedy> {
        let Refused { error, context, facts, .. } = *refused;
        let sent = history::sent_images(context, facts);
        let leave_out = |image: &Image| {
            Remedy::new(Quirk::RefusesImage(history::image_fingerprint(image)), "refused an image, which is left out")
        };
        let is_own_reply = |entry: &Entry| matches!(entry, Entry::Assistant(reply, _) if reply.model == self.name());
        let answered = context.entries.iter().rposition(is_own_reply).unwrap_or_default();
        let (seen, unseen) = sent.split_at(sent.partition_point(|image| image.entry < answered));
        if sent.is_empty() {
            return Vec::new();
        }
        if seen.is_empty() && error.mentions(BLIND) && !error.mentions(ONE_IMAGE) && !error.mentions(TOO_MANY_IMAGES) {
            return vec![Remedy::new(Quirk::NoImages, "refused an image, and takes none, so it is sent none")];
        }
        if let [only] = &sent[..] {
            return vec![leave_out(only.image)];
        }
        // Each probe is paid for, so none is made once it is known that the number is at fault.
        let is_the_number = error.mentions(TOO_MANY_IMAGES)
            || trials.iter().any(|trial| matches!(trial.remedy.quirk, Quirk::MaxImages(_)));
        for suspects in [unseen, seen].into_iter().filter(|_| !is_the_number) {
            let mut remedies = Vec::new();
            for suspect in suspects.iter().rev().take(MAX_PROBED_IMAGES) {
                if self.refuses_alone(suspect.image, facts, show).await {
                    remedies.push(leave_out(suspect.image));
                }
            }
            if !remedies.is_empty() {
                return remedies;
            }
        }
        let limit = sent.len() * 3 / 4;
        vec![Remedy::new(
            Quirk::MaxImages(limit),
            format!("refused so many images, so it gets the latest {limit} at most"),
        )]
    }

    /// Errors seldom say which image they mean, so each is tried in a small request of its own.
    async fn refuses_alone(&self, image: &Image, facts: &ModelFacts, show: OnProgress<'_>) -> bool {
        let mut context = Context::default();
        context.system = "You check that images arrive.".into();
        context.entries.push(Entry::User(MessageContent { text: "Say OK.".into(), images: vec![image.clone()] }));
        let mut history = History::default();
        let draft = Draft::new(self, facts, &context, &mut history);
        match self.send(&draft, &history, &|progress| progress.pass_on_from_chore(show)).await {
            Ok(reply) => {
                show(Progress::Discarded(&reply));
                false
            }
            Err(failure) => failure.service_error().is_some_and(|error| error.is_about_images() || error.status == 413),
        }
    }
}
