//! A local control plane, simulated nodes and the end-to-end tests.
