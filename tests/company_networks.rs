//! Gateways, clouds, proxies and certificate authorities.
