DROP TABLE tenants, namespaces;
DROP FUNCTION lock_authority, refuse_rewind;
