//! A place for a program that is kept between calls, and ended once nobody has used it for a while.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::AbortHandle;

/// Its value goes back to the default when it has been idle, and is dropped with the last clone and the last lease.
#[derive(Default)]
pub struct Slot<T>(Arc<Mutex<Contents<T>>>);

#[derive(Default)]
struct Contents<T> {
    value: T,
    timer: Option<AbortHandle>,
}

/// The sole use of a slot's value. The idle time starts when this is dropped.
pub struct Lease<T: Default + Send + 'static> {
    contents: OwnedMutexGuard<Contents<T>>,
    idle: Duration,
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default + Send + 'static> Slot<T> {
    pub async fn lease(&self, idle: Duration) -> Lease<T> {
        let mut contents = self.0.clone().lock_owned().await;
        if let Some(timer) = contents.timer.take() {
            timer.abort();
        }
        Lease { contents, idle }
    }
}

impl<T: Default + Send + 'static> Drop for Lease<T> {
    fn drop(&mut self) {
        let slot = Arc::downgrade(OwnedMutexGuard::mutex(&self.contents));
        let idle = self.idle;
        let timer = tokio::spawn(async move {
            tokio::time::sleep(idle).await;
            if let Some(slot) = slot.upgrade() {
                slot.lock().await.value = T::default();
            }
        });
        self.contents.timer = Some(timer.abort_handle());
    }
}

impl<T: Default + Send + 'static> Deref for Lease<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.contents.value
    }
}

impl<T: Default + Send + 'static> DerefMut for Lease<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.contents.value
    }
}
