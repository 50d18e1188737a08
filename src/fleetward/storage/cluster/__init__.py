"""What makes a server one node of several: the bus on NATS, objects in S3, and leases in PostgreSQL."""
