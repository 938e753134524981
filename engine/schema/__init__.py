"""The one definition of Spec and Case. Validation, OpenAPI and the editors' schema come from it."""
