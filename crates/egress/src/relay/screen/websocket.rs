//! A WebSocket, screened outward and scrubbed inward.

use tokio::io::AsyncWriteExt;

use super::Rules;
use super::frames::carry;
use crate::relay::sniff::Duplex;
use crate::relay::stop::Stop;

pub(in crate::relay) async fn websocket(
    rules: &Rules,
    client: &mut impl Duplex,
    server: &mut impl Duplex,
) -> Result<(), Stop> {
    let (from_client, mut to_client) = tokio::io::split(client);
    let (mut from_server, to_server) = tokio::io::split(server);
    let outward = carry(from_client, to_server, |message| rules.check(&message).map(|()| message));
    let inward = async {
        if let Some(scrubber) = &rules.scrubber {
            return carry(from_server, to_client, |message| Ok(scrubber.all(&message))).await;
        }
        tokio::io::copy(&mut from_server, &mut to_client).await?;
        Ok(to_client.shutdown().await?)
    };
    tokio::try_join!(outward, inward).map(drop)
}
