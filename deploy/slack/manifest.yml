# Create the app from this at https://api.slack.com/apps. docs/slack.md has the steps.
display_information:
  name: Thumper
  description: Notifies the owning team when a RabbitMQ queue breaks its contract
features:
  bot_user:
    display_name: Thumper
    always_online: false
oauth_config:
  scopes:
    bot:
      # Posts, edits and replies where the app has been invited. Thumper reads nothing.
      - chat:write
settings:
  # The buttons arrive over a connection that Thumper opens, so it needs no public URL.
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  token_rotation_enabled: false
