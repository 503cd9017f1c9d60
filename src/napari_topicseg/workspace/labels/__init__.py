"""Label arrays of any rank, kept in chunks so that only the labelled parts cost memory."""
