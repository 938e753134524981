"""The routes of an assistant: its draft, versions, gate and attached agents."""
