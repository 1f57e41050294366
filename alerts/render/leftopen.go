package render

// leftOpen lists what someone must close by hand. It says nothing about the state of the incidents themselves.
func (c *composer) leftOpen() {
	incidents := c.post.Incidents
	c.title("📋", "Close by hand: "+plural(len(incidents), "alert")+" at a receiver that Thumper cannot reach")
	c.Preview = c.post.Note
	c.addText(c.post.Note)
	c.addText("Thumper can no longer update or close these alerts there. This does not mean that the problems have ended.")
	l := list{showCluster: true}
	for i := range incidents {
		in := &incidents[i]
		detail := "began " + date(in.Since).Text + ruleList(in.Findings)
		l.add(heading{"⚪", "Left open"}, 0, item{subject: in.Subject, detail: detail})
	}
	c.writeList(&l)
}
