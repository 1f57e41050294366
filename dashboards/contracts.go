package main

const recordingRulesNote = " Needs Thumper's recording rules."

// contractShare is the share of each contract's queues that are kept, broken or unjudged.
func contractShare(state string) string {
	return "contract:thumper_" + state + ":ratio{<cluster>, <owner>}"
}

func ownerKeptShare() string { return "avg by (owner) (" + contractShare("kept") + ")" }

func contractsKeptChart() panel {
	const description = "The share of a contract's queues that keep it, as a mean over the owner's contracts."
	return chart("Contracts kept", description+recordingRulesNote, ratio, byLabels("owner", ownerKeptShare())).Max(1)
}

func contractsTable() panel {
	const description = "The share of the time range in which each contract was kept, broken or unjudged."
	average := func(state string) string { return "avg_over_time(" + contractShare(state) + "[$__range])" }
	leastKept := topRows("-" + average("kept"))
	var columns []column
	for _, state := range []string{"kept", "broken", "unjudged"} {
		columns = append(columns, column{state, ratio, average(state) + " and " + leastKept})
	}
	return tablePanel("Contracts", description+maxRowsNote+recordingRulesNote, "contract, owner, cluster", columns...).
		SortBy(descending("broken"))
}
