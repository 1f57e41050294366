# For thumper serve --web-config. Paths are relative to this file, and all three are read again when they change.
tls_server_config:
  cert_file: tls.crt
  key_file: tls.key

# Each value is a bcrypt hash, as from: htpasswd -nBC 10 prometheus
# Thumper does not start until this one is replaced.
basic_auth_users:
  prometheus: BCRYPT_HASH
