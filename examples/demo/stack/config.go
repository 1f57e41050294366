package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/thumper/thumper/test/rig"
)

// Slack configures alerts to Slack. The zero value turns them off.
type Slack struct {
	// Token needs a Channel, in which "{owner}" stands for each owner's name.
	Token, Channel string
	// WebhookURL is used if there is no Token and Channel.
	WebhookURL string
	// AppToken turns on the buttons, and Operators are the IDs of the users who may replay with them.
	AppToken  string
	Operators []string
	// APIURL replaces https://slack.com/api/.
	APIURL string
}

// environment passes the secrets as variables, so that they are never written to disk.
func (s Slack) environment() []string {
	return []string{"SLACK_BOT_TOKEN=" + s.Token, "SLACK_APP_TOKEN=" + s.AppToken, "SLACK_WEBHOOK_URL=" + s.WebhookURL}
}

// shopConfig has the keys that the demo fills in. Rest keeps all other keys unchanged.
type shopConfig struct {
	ExternalURL string            `yaml:"external_url"`
	Slack       map[string]string `yaml:"slack,omitempty"`
	APIToken    string            `yaml:"api_token"`
	Clusters    []struct {
		Tools map[string]string    `yaml:"tools"`
		Rest  map[string]yaml.Node `yaml:",inline"`
	} `yaml:"clusters"`
	Owners []struct {
		Name      string            `yaml:"name"`
		APIToken  string            `yaml:"api_token,omitempty"`
		Operators []string          `yaml:"operators,omitempty"`
		Slack     map[string]string `yaml:"slack,omitempty"`
	} `yaml:"owners"`
	Rest map[string]yaml.Node `yaml:",inline"`
}

// writeConfig copies the shop's config, adding the page's address, the logins and Slack.
func writeConfig(path, page string, slack Slack) error {
	source := filepath.Join(rig.Root(), "examples", "shop", "thumper.yml")
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	config := shopConfig{ExternalURL: page, APIToken: "${API_TOKEN}"}
	if err := yaml.Unmarshal(text, &config); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	config.Clusters[0].Tools = map[string]string{
		"username": "${RABBITMQ_TOOLS_USERNAME}", "password": "${RABBITMQ_TOOLS_PASSWORD}",
	}

	byToken := slack.Token != "" && slack.Channel != ""
	if byToken {
		config.Slack = map[string]string{"token": "${SLACK_BOT_TOKEN}"}
		if slack.AppToken != "" {
			config.Slack["app_token"] = "${SLACK_APP_TOKEN}"
		}
		if slack.APIURL != "" {
			config.Slack["api_url"] = slack.APIURL
		}
	}
	for i, owner := range config.Owners {
		if owner.Name == "payments" {
			config.Owners[i].APIToken = "${PAYMENTS_API_TOKEN}"
		}
		switch {
		case byToken:
			channel := strings.ReplaceAll(slack.Channel, "{owner}", owner.Name)
			config.Owners[i].Slack = map[string]string{"channel": channel}
			config.Owners[i].Operators = slack.Operators
		case slack.WebhookURL != "":
			config.Owners[i].Slack = map[string]string{"webhook_url": "${SLACK_WEBHOOK_URL}"}
		}
	}

	if text, err = yaml.Marshal(config); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}
