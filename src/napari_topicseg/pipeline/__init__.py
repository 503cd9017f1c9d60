"""The verbs on a whole collection: discover, train, apply, score and export."""
