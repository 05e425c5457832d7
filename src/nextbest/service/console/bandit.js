// A bandit's rewards and items, and an auction's accounts.

import { bar, card, count, figure, h, interval, signed, soft, table, tiles } from "./dom.js";
import { chart, live, outlook } from "./live.js";

const MOST_ITEMS = 50;

function lift(found) {
  if (!found) return card("Lift over showing items at random", soft("It is estimated once asks have settled."));
  const { estimate, low, high, decisions, confidence } = found;
  const claim = low > 0 ? "Better than random." : high < 0 ? "Worse than random." : "Too early to tell it from random.";
  const summary = estimate === null ? "Too few asks bear on it for an estimate." : `The estimate is ${signed(estimate)} reward for each item shown.`;
  return h(`section.card.${low > 0 ? "sure" : "running"}`, null, h("h2", null, "Lift over showing items at random"),
    h("p.headline", null, `${claim} ${summary}`),
    estimate === null ? null : interval(low, estimate, high, 1.1 * Math.max(Math.abs(low), Math.abs(high), Math.abs(estimate)) || 1),
    soft(`${100 * confidence}% interval: ${signed(low)} to ${signed(high)}, over ${count(decisions)} recent asks.${estimate === null ? "" : " The line marks no lift."}`));
}

export const banditPage = (first) => live(first, async (project) => {
  const { result } = project;
  const total = result.items.reduce((sum, item) => sum + item.count, 0);
  const rows = result.items.slice(0, MOST_ITEMS).map((item) =>
    [String(item.name), count(item.count), bar(item.count / total), figure(item.mean_reward)]);
  return [
    lift((await outlook(project)).lift),
    tiles(["Asks", count(project.asked), `${count(result.open)} await a reward.`],
      ["Mean reward", figure(result.mean_reward), `${count(result.expired)} expired to the default.`],
      ["Model version", count(project.model), `Method: ${result.method}.`]),
    project.asked > 0 && chart(project, "Reward over time"),
    rows.length > 0 && card("Items", table(["Item", "Shown", "~Share", "Mean reward"], rows),
      soft("Each mean is among the visitors who were shown that item, so the means do not rank the items.")),
  ];
});

export const auctionPage = (first) => live(first, ({ result, asked }) => [
  tiles(["Revenue", figure(result.revenue), result.exploring ? "Slots are still free trials." : null], ["Slots", count(asked)]),
  card("Ads", table(["Ad", "Bid", "Shown", "Clicks", "Spend"], result.ads.slice(0, MOST_ITEMS).map((ad) =>
    [String(ad.ad), figure(ad.bid), count(ad.shown), count(ad.clicks), figure(ad.spend)]))),
]);
