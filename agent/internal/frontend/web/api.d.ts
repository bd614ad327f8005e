// The answers of the API, as far as the console uses them. docs/api.md describes them.

type Quality = string;
type Values = (number | null)[];

interface Count { expected: number; good: number; unknown?: number }

interface DeviceStatus { input: string; device: string; quality?: Quality; reason?: string; since?: string; demoted: boolean; member?: string }

/** In a fleet, an answer names the members whose records it lacks. */
interface Lacking { unreachable?: { member: string; reason: string; former_store?: boolean; copy_through?: string }[] }

interface RollRow extends DeviceStatus, Count {
  site: string;
  tags?: Record<string, string>;
  spans: { first: number; count: number; quality: Quality; unknown?: boolean }[];
}

interface RollCall extends Count, Lacking {
  from: string;
  to: string;
  uncounted: number;
  columns: Count[];
  total: number;
  now: Record<Quality, number>;
  tags: Record<string, string[]>;
  devices: RollRow[];
}

interface Gap { from: string; to: string; quality: Quality; slots: number; points?: string[]; reason: string; outlook: string; counted?: boolean; unknown?: boolean }

interface Gaps extends Lacking { devices: (Count & { site: string; uncounted: number; gaps: Gap[] })[] }

interface Trend {
  point: string;
  unit: string;
  counter: boolean;
  latest?: { value?: string; quality: Quality };
  min: Values;
  max: Values;
  suspect: Values;
  backfilled: Values;
  imported: Values;
}

interface Device extends DeviceStatus, Lacking {
  tags?: Record<string, string>;
  interval_seconds: number;
  from: string;
  to: string;
  last_success?: string;
  last_success_unknown?: boolean;
  polls: { from: string; count: number; failed: number; median_ms: number | null; p99_ms: number | null };
  latest_slot?: string;
  whole_from?: string;
  hourly: boolean;
  times_ms: number[];
  trends: Trend[];
}

interface Fetched { devices: { added: number; replaced: number; error?: string }[] }

interface Alert { name: string; subject: string; severity: string; summary: string; since: string; input?: string; device?: string; run?: string; member?: string; members?: number; over_since?: string; superseded_by?: string }

interface AlertEvent { time: string; input?: string; device?: string; run?: string; fields: Alert & { state: string } }

interface StreamStatus { input: string; run?: string; halted: boolean; samples: number; lost_samples: number; counters: Record<string, number> | null; failure?: string; processors?: string[] }

interface Usage { bytes: number; limit_bytes: number }

interface Pipeline {
  site: string;
  time: string;
  started: string;
  timezone: string;
  utc_offset_seconds: number;
  concurrency: number;
  devices: number;
  now: Record<Quality, number>;
  tariffs: boolean;
  shifts: boolean;
  shift_changes: string[];
  shift_day_starts: string[];
  day_start: string;
  tags: Record<string, string[]>;
  virtual_meters: { name: string; input: string; point: string }[];
  reload_failure?: string;
  clock_doubt?: string;
  slow_stages?: { stage: "input" | "processor" | "store" | "output" | "summaries"; name?: string; plugin?: string; reason: string }[];
  store_bytes: number;
  store: { failure?: string; history?: { bytes: number; share_bytes: number }; free_bytes: number; damaged: string[]; losses: { time: string; file: string; records: number; reason: string }[] };
  disk: { readings: Usage; streams: Usage; bytes_per_day: number | null; outage_seconds: number | null; stream_outage_seconds: number | null };
  inputs: { name: string; devices: number; interval_seconds: number; points: { name: string; unit: string; counter: boolean; numeric: boolean }[] }[];
  streams: StreamStatus[];
  plugins: { kind: string; type: string; instance?: string; running: boolean; restarts: number; crash_loop: boolean; last_error?: string }[];
  outputs: { name: string; delivered: number; backlog: number; dead_letters: number; dead_letters_dropped?: number; failure?: string; removed?: boolean }[];
  alerts: Alert[];
  backfills?: { input: string; device: string; time: string; values: number }[];
  in_fleet: boolean;
  /** The frame adds this, and the other members' alerts. */
  fleet?: Fleet;
}

interface Member { name: string; url: string; alive: boolean; links: number; inputs: string; fine: boolean; unreachable?: string; status?: Pick<Pipeline, "outputs" | "backfills"> }

interface Fleet { member: string; etcd_failure?: string; members: Member[]; stores: FleetStore[] }

interface StoreCopy { member: string; through?: string; behind_seconds: number; seeding?: boolean; seeded_bytes?: number; damaged?: boolean; surplus?: boolean; failure?: string }

interface FleetStore { store?: string; member: string; former: boolean; copies: StoreCopy[] }

interface DeadLetters {
  total: number;
  dead_letters: { output: string; refused_at: string; reason: string; record: { kind: string; input?: string; device?: string; run?: string } }[];
}

interface ReportNote { time: string; kind: string; amount: number; text: string; device?: string }

/** A counter's row has `consumption`, and any other has `min`, `mean` and `max`. A total has neither `device` nor `group`. */
interface ReportRow extends Count {
  site: string;
  input: string;
  device?: string;
  group?: string;
  point: string;
  unit: string;
  from: string;
  to: string;
  shift?: string;
  tariff?: string;
  virtual?: boolean;
  tags?: Record<string, string> | null;
  parent?: string | null;
  ratio?: number | null;
  opening?: number | null;
  closing?: number | null;
  consumption?: number | null;
  unbooked?: number;
  price?: number | null;
  cost?: number | null;
  billed?: number | null;
  peak_demand?: number | null;
  peak_at?: string | null;
  min?: number | null;
  mean?: number | null;
  max?: number | null;
  estimated: boolean;
  partial?: boolean;
  missing?: string[] | null;
  notes?: ReportNote[];
}

interface Question extends ReportNote {
  input: string;
  device: string;
  point: string;
  unit: string;
  before: number;
  after: number;
  remedy: string;
  commands: string[];
}

interface Signed { by: string; recorded: string; reason: string }

interface Correction extends Signed {
  id: string;
  kind: string;
  input: string;
  device: string;
  point?: string;
  at?: string;
  from?: string;
  to?: string;
  old?: string | number;
  new?: string | number;
  factor?: string;
  new_name?: string;
  undone?: Signed;
}

interface Receipt extends Correction { notices?: string[] }

/** A report with `full=true`. */
interface FullReport extends Lacking {
  /** An end is null if it was left open and nothing is stored. */
  from: string | null;
  to: string | null;
  rows: ReportRow[];
  questions: Question[];
  missing: { input: string; device: string; point: string }[];
  notices: string[];
  whole_from?: string;
  totals: ReportRow[];
  totals_by_period: ReportRow[];
  totals_by_tariff: ReportRow[];
  meters: ReportRow[];
  groups: ReportRow[];
  costs: ReportRow[];
  corrections: Correction[];
}

interface Axis { unit: string; start: number; step: number; channels: { name: string; unit: string }[] }

interface Curve { first_sample: number[]; end_sample: number[]; stored: number[]; min: Values[]; max: Values[] }

interface LiveLine extends Curve { axis?: Axis; open: boolean }

interface Finding { channel: string; position_mm: number; width_mm: number }

interface Size { flaw_kind?: string; kind?: string; peak: number; width_mm: number; grade: string; clipped?: boolean; partial?: boolean }

interface Flaw extends Finding, Size { position_if_stood_mm?: number }

interface Stretch { from_mm: number; to_mm?: number; channel?: string; cause: string; text: string }

interface Hole { first_sample: number; samples?: number; reason: string }

interface Summary {
  local_fault_channels?: string;
  threshold_min?: number;
  threshold_max?: number;
  shortest_flaw_mm?: number;
  loss_of_area_channels?: string;
  area_limits?: string;
}

interface RunFacts {
  input: string;
  run: string;
  started: string;
  ended?: string;
  reason?: string;
  samples: number;
  lost_samples: number;
  tags: Record<string, string>;
  expected_length_mm?: number;
  length_tolerance?: number;
  inspected_mm?: number;
  analyzed: boolean;
  complete: boolean;
  doubts: string[];
  notes: string[];
}

interface RunEntry extends RunFacts { flaws: number; holes: number }

interface Run extends RunFacts {
  site: string;
  axis: Axis;
  extent: number;
  flaws: Flaw[];
  holes: Hole[];
  rough: Finding[];
  unsearched: Finding[];
  summaries: Summary[];
  uninspected: Stretch[];
  halts: { position_mm: number }[];
  not_sought: string[];
}

interface Runs { total: number; runs: RunEntry[] }

interface Alignment { method: "signal" | "flaws" | "given" | "none"; shift_mm: number; reversed: boolean; slip: number; gain?: number; text: string }

interface Change { change: string; before?: Flaw; after?: Flaw }

interface Comparison { same_rope: boolean; same_channels: boolean; alignment: Alignment; flaws: Change[] }

/** A flaw in one run. It has a size only if its state is "found". */
interface Sighting extends Size { run: string; state: "found" | "not found" | "not seen" }

interface FlawGrowth { kind: string; channel: string; position_mm: number; change: string; history: Sighting[] }

interface Growth { runs: (RunEntry & { alignment?: Alignment })[]; flaws: FlawGrowth[] }
