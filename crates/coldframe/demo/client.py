"""Fetches a resource, and tries again when the network fails."""


def fetch_with_retry(fetch, attempts=3):
    for _ in range(attempts - 1):
        try:
            return fetch()
        except Exception:
            continue
    return fetch()
