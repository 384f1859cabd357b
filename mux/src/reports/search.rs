//! Searching what was said in every session.

use anyhow::Result;
use ws_api::transcript::Hit;

use super::Reports;

impl Reports {
    /// Gives the latest first.
    pub async fn search(&self, query: &str) -> Result<Vec<Hit>> {
        self.core.update_search_index().await?;
        let core = self.core.clone();
        let query = query.to_owned();
        let searching = self.core.reader.read(move |store| {
            store.search(&query, |agent, text| Some(core.mask_off_thread(agent).ok()?.text(text).into_owned()))
        });
        let mut hits = Vec::new();
        for (record, excerpt) in searching.await? {
            // Its session may have been removed meanwhile.
            let Ok(session) = self.core.root_of(record.session) else { continue };
            let name = self.core.read(session, |ledger| ledger.name.clone())?;
            hits.push(Hit { session, name, agent: record.session, event: record.id, at: record.at, excerpt });
        }
        Ok(hits)
    }
}
