"""The network: backbone, proposer, heads, and how it is stored."""
