"""`greenroom.yaml`: an assistant's Spec and cases, with the files that they refer to."""

FILE_NAME = "greenroom.yaml"
