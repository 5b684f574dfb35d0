name: NON_FENCEABLE_EFFECT
title: A provider's reply is lost
story: >
  A job asks a payment provider for one charge. The provider applies it, and the
  reply never arrives. No token can fence another company's database.
safeguard: operation-id
first-token: 42
workers:
  A: {effect: "charge:2026-07"}
moves:
  - run A to read: A takes its leases and claims
  - run A: A commits, with the charge in the outbox
  - drop-reply: The network turns bad
  - run relay to called: The relay sends the charge
  - run relay: The relay stores what it knows
  - expire-effects: The backoff runs out
  - run relay to called: The relay returns to the charge
  - run relay: The relay stores the answer
explore: {switches: any}
