"""The protocols in which providers are called. Each implements `base.ModelProtocol`."""
