"""The Jobs and pods that Sweeplet runs: how they are built, validated and read."""
