"""Defines Spec and Case. Validation, OpenAPI and the editors' schema all come from here."""
