# The sample shop with simulated faults, and everything that monitors it:
#
#   docker compose -f deploy/compose.yml up --build
#
# For trying Thumper out. The password is public, so every port is on loopback.
name: thumper

x-restricted: &restricted
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  rabbitmq:
    image: rabbitmq:4.2-management
    hostname: rabbitmq
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: shop
      RABBITMQ_DEFAULT_PASS: shop
    ports: ["127.0.0.1:15672:15672", "127.0.0.1:5672:5672"]
    healthcheck:
      # rabbitmq-diagnostics, run as root during the start, can leave a cookie that the server cannot read.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 3s
      retries: 60

  shop:
    <<: *restricted
    build: {context: .., dockerfile: deploy/Dockerfile, target: shop}
    command: ["-listen=:9743", "-misbehave"]
    environment:
      SHOP_AMQP_URLS: amqp://shop:shop@rabbitmq:5672/
    tmpfs: ["/tmp:mode=1777"]
    depends_on:
      rabbitmq: {condition: service_healthy}

  thumper:
    <<: *restricted
    build: {context: .., dockerfile: deploy/Dockerfile, target: thumper}
    environment:
      RABBITMQ_URL: http://rabbitmq:15672
      RABBITMQ_AMQP: amqp://rabbitmq:5672
      RABBITMQ_USERNAME: shop
      RABBITMQ_PASSWORD: shop
      SHOP_METRICS: http://shop:9743/metrics
    volumes:
      - ../examples/shop/thumper.yml:/etc/thumper/thumper.yml:ro
      - thumper:/var/lib/thumper
    ports: ["127.0.0.1:9742:9742"]
    depends_on: [shop]

  prometheus:
    <<: *restricted
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_FEATURE_TOGGLES_ENABLE: prometheusSpecialCharsInLabelValues # for names with a double quote
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /usr/share/thumper/dashboards/thumper-overview.json
    volumes:
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../dashboards/json:/usr/share/thumper/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes:
  thumper:
  prometheus:
