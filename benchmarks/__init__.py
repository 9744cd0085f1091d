"""Speed measurements, each beside a peer in the same run."""
