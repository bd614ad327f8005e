// What the pages say of a fleet's members.
import { h } from "./dom.js";
import { bytes, duration, number, unknown, when } from "./format.js";
import { card, state, table } from "./parts.js";
import { t } from "./words.js";

/** How far a copy may trail its store, and still count as following it. */
const maxLagSeconds = 30;

/** For the top of every page. @param {Fleet} fleet */
export function fleetNotices(fleet) {
  return [
    fleet.etcd_failure && h("p", {}, state("uncertain", t("No contact with etcd")), " ", fleet.etcd_failure),
    ...fleet.members.map((m) => m.unreachable && h("p", {}, state("bad", t("Member {0} cannot be reached", m.name)), " ", m.unreachable)),
  ];
}

/** Goes beside figures that are made of these answers. @param {Lacking[]} answers */
export function lackingNote(...answers) {
  const lacking = answers.flatMap((answer) => answer.unreachable ?? []);
  const names = new Map(lacking.map((absent) => [absent.member, absent.copy_through ? t("{0} (after {1})", absent.member, when(absent.copy_through)) : absent.member]));
  return names.size > 0 && h("p", "note lacking", t("This is not whole. It lacks the records of these members: {0}", [...names.values()].join(", ")));
}

/** @param {Member} m @param {Member | undefined} self */
function memberState(m, self) {
  if (m.unreachable) return state("bad", t("Unreachable"));
  if (!m.alive) return state("bad", t("No contact with etcd"));
  if (m.inputs !== self?.inputs) return state("uncertain", t("Its inputs differ"));
  return m.fine ? state("good", t("Running")) : state("uncertain", t("Needs attention"));
}

/** @param {Pipeline} p @param {Fleet} fleet */
export function membersCard(p, fleet) {
  const self = fleet.members.find((m) => m.name === fleet.member);
  const statusOf = (/** @type {Member} */ m) => (m === self ? p : m.status);
  return card(t("Members"), table(fleet.members, [
    [t("Member"), (m) => (m === self ? [h("b", {}, m.name), " ", h("small", {}, t("this one"))]
      : h("a", { href: /^https?:\/\//.test(m.url) && m.url + "/#/pipeline" }, m.name))],
    [t("State"), (m) => memberState(m, self)],
    [t("Links"), (m) => number(m.links), "number"],
    [t("Largest backlog"), (m) => (m.unreachable ? unknown : number(Math.max(0, ...(statusOf(m)?.outputs ?? []).map((o) => o.backlog)))), "number"],
    [t("Note"), (m) => m.unreachable ?? statusOf(m)?.outputs.filter((o) => o.failure).map((o) => `${o.name}: ${o.failure}`).join("; "), "words"],
  ]), h("footer", "soft", t("The rest of this page, and the ropes, are those of {0}. Each member's own console has its own.", fleet.member)));
}

/** @param {StoreCopy | undefined} copy */
function copyState(copy) {
  if (!copy) return state("bad", t("No copy"));
  if (copy.failure) return [state("bad", t("Failing")), " ", copy.failure];
  if (copy.seeding) return [state("uncertain", t("Being copied")), " ", bytes(copy.seeded_bytes ?? 0)];
  if (copy.damaged) return state("bad", t("Copy damaged"));
  if (copy.surplus) return state("", t("No longer needed"));
  return copy.behind_seconds > maxLagSeconds ? state("uncertain", t("Behind")) : state("good", t("Up to date"));
}

/** One row for each copy of each store. @param {Fleet} fleet */
export function copiesCard(fleet) {
  const rows = fleet.stores.flatMap((store) => (store.copies.length > 0 ? store.copies : [undefined]).map((copy) => ({ store, copy })));
  return card(t("Copies of the history"), table(rows, [
    [t("Store of"), ({ store }) => [h("b", { title: store.store }, store.member || unknown), " ", store.former && h("small", {}, t("former store"))]],
    [t("Copy on"), ({ copy }) => copy?.member ?? unknown],
    [t("Up to"), ({ copy }) => (copy?.through ? when(copy.through) : unknown)],
    [t("Behind"), ({ copy }) => (copy?.through ? duration(Math.round(copy.behind_seconds)) : unknown), "number"],
    [t("State"), ({ copy }) => copyState(copy), "words"],
  ]));
}
