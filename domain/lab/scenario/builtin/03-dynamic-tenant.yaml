name: DYNAMIC_TENANT
title: A tenant leaves mid-run
story: >
  A job is triggered for a tenant at membership revision 7. While it works, the
  tenant is removed. Its leases and its token stay perfectly valid.
safeguard: membership
first-token: 7
revision: 7
workers:
  A: {write: token}
moves:
  - run A to leased: A takes both leases
  - run A to read: A claims and reads
  - remove-tenant: An operator removes the tenant
  - run A to committed: A commits
  - run A: A releases its leases
explore: {switches: any}
