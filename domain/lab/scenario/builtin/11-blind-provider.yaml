name: BLIND_PROVIDER
title: A provider that cannot be asked
story: >
  The reply to a charge is lost again, but this provider ignores operation ids
  and has no lookup. Nobody can find out whether the charge was applied.
safeguard: manual-review
first-token: 42
provider: blind
workers:
  A: {effect: "charge:2026-07"}
moves:
  - run A to read: A takes its leases and claims
  - run A: A commits, with the charge in the outbox
  - drop-reply: The network turns bad
  - run relay to called: The relay sends the charge
  - run relay: The relay stores what it knows
  - expire-effects: The backoff runs out
  - run relay: The relay returns to the charge
explore: {switches: any}
