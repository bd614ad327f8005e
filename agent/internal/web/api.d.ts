// The answers of the API, as far as the console uses them. docs/api.md describes them.

type Quality = string;
type Values = (number | null)[];

interface Count { expected: number; good: number }

interface DeviceStatus { input: string; device: string; quality?: Quality; reason?: string; since?: string; demoted: boolean; member?: string }

/** In a fleet, an answer names the members whose records it lacks. */
interface Lacking { unreachable?: { member: string; reason: string }[] }

interface RollRow extends DeviceStatus, Count {
  site: string;
  tags?: Record<string, string>;
  spans: { first: number; count: number; quality: Quality }[];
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

interface Gap { from: string; to: string; quality: Quality; slots: number; points?: string[]; reason: string; outlook: string }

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

interface StreamStatus { input: string; run?: string; samples: number; lost_samples: number; counters: Record<string, number> | null; failure?: string; processors?: string[] }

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
  reload_failure?: string;
  clock_doubt?: string;
  store_bytes: number;
  store: { failure?: string; free_bytes: number; damaged: string[]; losses: { time: string; file: string; records: number; reason: string }[] };
  disk: { readings: Usage; streams: Usage; bytes_per_day: number | null; outage_seconds: number | null };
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

interface Fleet { member: string; etcd_failure?: string; members: Member[] }

interface DeadLetters {
  total: number;
  dead_letters: { output: string; refused_at: string; reason: string; record: { kind: string; input?: string; device?: string; run?: string } }[];
}

interface ReportRow extends Count {
  site: string;
  device: string;
  unit: string;
  from: string;
  to: string;
  tariff?: string;
  consumption?: number | null;
  cost?: number | null;
  min?: number | null;
  mean?: number | null;
  max?: number | null;
  completeness: number;
  estimated: boolean;
}

interface Axis { unit: string; start: number; step: number; channels: { name: string; unit: string }[] }

interface Curve { first_sample: number[]; end_sample: number[]; stored: number[]; min: Values[]; max: Values[] }

interface LiveLine extends Curve { axis?: Axis; open: boolean }

interface Finding { channel: string; position_mm: number; width_mm: number }

interface Flaw extends Finding { flaw_kind?: string; kind?: string; peak: number; grade: string; clipped?: boolean; partial?: boolean }

interface Hole { first_sample: number; samples?: number; reason: string }

interface Summary { local_fault_channels?: string; loss_of_area_channels?: string; area_limits?: string }

interface RunFacts {
  input: string;
  run: string;
  started: string;
  ended?: string;
  reason?: string;
  samples: number;
  lost_samples: number;
  start_mm?: number;
  end_mm?: number;
  analyzed: boolean;
  coverage?: number;
  rough_mm?: number;
  doubts: string[];
  notes: string[];
}

interface RunEntry extends RunFacts { flaws: number; holes: number }

interface Run extends RunFacts { site: string; axis: Axis; extent: number; flaws: Flaw[]; holes: Hole[]; rough: Finding[]; unsearched: Finding[]; summaries: Summary[] }

interface Runs { total: number; runs: RunEntry[] }

interface Comparison { same_channels: boolean; flaws: { change: string; before?: Flaw; after?: Flaw }[] }
