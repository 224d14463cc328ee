"""The benchmark and the soak test, and the fast server and client that they share with the fault tests."""
