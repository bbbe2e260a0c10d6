"""The params schema, a project's paths and plans, and editing params.yaml."""
