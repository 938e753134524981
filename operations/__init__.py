"""What an operator needs: metrics, retention, backups and key rotation."""
