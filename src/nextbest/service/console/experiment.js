// An experiment: the verdict, the intervals, and how traffic has been shared.

import { card, count, duration, figure, h, interval, pill, rate, signed, soft, table, tiles } from "./dom.js";
import { chart, live, outlook } from "./live.js";

const STATUS = { running: "Running", sure: "Sure", unsure: "Ended unsure" };
const MOST_ARMS = 50;

function remaining(result, { visitors_left: visitors, seconds_left: seconds }) {
  if (result.status !== "running") return ["Time remaining", "None"];
  if (result.mismatch) return ["Time remaining", "Unknown", "A sample ratio mismatch prevents a verdict."];
  if (visitors == null) return ["Time remaining", "Unknown", "The data gives no estimate yet."];
  if (seconds == null) return ["Visitors remaining", `About ${figure(visitors)}`, "If the gaps hold. Live traffic will give a time."];
  return ["Time remaining", duration(seconds), `About ${figure(visitors)} more visitors, if the gaps hold.`];
}

const formatGap = (result, value) => (value == null ? "?" : signed(result.outcome_type === "binary" ? 100 * value : value));
const formatPercent = (value) => (value == null ? "?" : `${signed(100 * value)}%`);

// The lift over the control, absolute and relative, as tiles.
function getLiftTiles(result) {
  const { lift } = result;
  const unit = result.outcome_type === "binary" ? " points" : "";
  const gap = (value) => formatGap(result, value);
  const absolute = [`Lift of ${lift.arm} over ${result.reference}`, gap(lift.difference) + unit, `${gap(lift.low)} to ${gap(lift.high)}${unit}`];
  if (lift.relative_lift == null) return tiles(absolute);
  return tiles(absolute,
    ["Relative lift", formatPercent(lift.relative_lift), `${formatPercent(lift.relative_low)} to ${formatPercent(lift.relative_high)}`]);
}

function arms({ result, shares }) {
  const binary = result.outcome_type === "binary";
  const gap = (value) => formatGap(result, value);
  const ends = result.arms.flatMap((arm) => [arm.low ?? 0, arm.high ?? 0]);
  const reach = 1.05 * Math.max(...ends.map(Math.abs)) || 1;
  const rows = result.arms.slice(0, MOST_ARMS).map((arm) => {
    const compared = arm.arm !== result.reference;
    return [
      String(arm.arm), count(arm.visitors), (binary ? rate : figure)(arm.mean),
      compared ? `${gap(arm.low)} to ${gap(arm.high)}` : "reference",
      compared && arm.difference != null && !result.mismatch && interval(arm.low ?? -reach, arm.difference, arm.high ?? reach, reach),
      shares?.[arm.arm] == null ? "–" : `${Math.round(100 * shares[arm.arm])}%`,
      arm.arm === result.best ? pill(result.status === "sure" ? "winner" : "best guess", result.status)
        : pill(arm.standing, ["contending", "tied"].includes(arm.standing) ? "plain" : "out"),
    ];
  });
  return card("Variants",
    table(["Variant", "~Visitors", binary ? "Rate" : "Mean", binary ? "Gap, in points" : "Gap", "~", "~Share now", "~Standing"], rows),
    soft(`Gaps are from ${result.reference}. The intervals hold together at ${rate(result.target_confidence)}, however often you look.${result.status === "sure" ? " An end that was narrowed to agree with the verdict also carries the verdict's risk." : ""}`));
}

export const experimentPage = (first) => live(first, async (project) => {
  const { result } = project;
  const binary = result.outcome_type === "binary";
  const bound = result.reported_loss;
  const loss = bound == null ? "–" : binary ? `${figure(100 * bound)} points` : figure(bound);
  return [
    h(`section.card.${result.status}`, null, pill(STATUS[result.status], result.status),
      h("h2.headline", null, result.visitors ? project.verdict : "No outcomes are counted yet."),
      result.traffic_ok === false && !result.mismatch && h("p.against", null, "Traffic did not follow the shares: check the split."),
      result.burn_in_visitors > 0 && soft(`Burn-in visitors, who do not count: ${count(result.burn_in_visitors)}.`),
      result.discarded_visitors > 0 && soft(`Visitors discarded from the evidence: ${count(result.discarded_visitors)}.`),
      soft(`This assumes that ${result.assumes}.`)),
    result.lift && getLiftTiles(result),
    tiles(["Visitors counted", count(result.visitors), `${count(result.waiting)} more await an outcome.`],
      ["Most lost by choosing now", result.visitors ? loss : "–", "For each visitor."],
      remaining(result, await outlook(project))),
    arms(project), result.visitors + result.waiting > 0 && chart(project, "Shares over time"),
  ];
});
