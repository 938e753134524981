"""Push and pull: keeping an assistant in step with a suite file, without losing either's edits."""
