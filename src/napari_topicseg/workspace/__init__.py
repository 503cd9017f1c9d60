"""What the user is working on: classes, paint, results, saving and running jobs."""
