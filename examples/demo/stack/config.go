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
	// APIURL replaces https://slack.com/api/.
	APIURL string
}

// environment passes the secrets as variables, so that they are never written to disk.
func (s Slack) environment() []string {
	return []string{"SLACK_BOT_TOKEN=" + s.Token, "SLACK_WEBHOOK_URL=" + s.WebhookURL}
}

// shopConfig has the keys that the demo fills in. Rest keeps all other keys unchanged.
type shopConfig struct {
	ExternalURL string            `yaml:"external_url"`
	Slack       map[string]string `yaml:"slack,omitempty"`
	Owners      []struct {
		Name  string            `yaml:"name"`
		Slack map[string]string `yaml:"slack,omitempty"`
	} `yaml:"owners"`
	Rest map[string]yaml.Node `yaml:",inline"`
}

// writeConfig copies the shop's config, adding the page's address and Slack.
func writeConfig(path, page string, slack Slack) error {
	source := filepath.Join(rig.Root(), "examples", "shop", "thumper.yml")
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	config := shopConfig{ExternalURL: page}
	if err := yaml.Unmarshal(text, &config); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}

	byToken := slack.Token != "" && slack.Channel != ""
	if byToken {
		config.Slack = map[string]string{"token": "${SLACK_BOT_TOKEN}"}
		if slack.APIURL != "" {
			config.Slack["api_url"] = slack.APIURL
		}
	}
	for i, owner := range config.Owners {
		switch {
		case byToken:
			channel := strings.ReplaceAll(slack.Channel, "{owner}", owner.Name)
			config.Owners[i].Slack = map[string]string{"channel": channel}
		case slack.WebhookURL != "":
			config.Owners[i].Slack = map[string]string{"webhook_url": "${SLACK_WEBHOOK_URL}"}
		}
	}

	if text, err = yaml.Marshal(config); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}
