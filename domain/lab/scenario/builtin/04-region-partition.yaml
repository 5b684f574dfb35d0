name: REGION_PARTITION
title: A cut-off region elects a leader
story: >
  The write home is region-a, at epoch 3. Cut off from it, region-b still has a
  Redis of its own, and can still reach PostgreSQL.
safeguard: region
first-token: 100
home: region-a
region-epoch: 3
workers:
  B: {region: region-b, write: token}
moves:
  - run B to leader: B wins the election in region-b's Redis
  - run B to leased: The same Redis issues B a token
  - run B to read: B asks PostgreSQL for the claim
  - run B to committed: B commits, if it has come this far
  - run B: B releases its leases
explore: {switches: any}
