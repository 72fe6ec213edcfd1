// The parts of the API that the console reads, as proto3 JSON, and what its pages share.

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}
interface Layout {
  framing: string;
  width: number;
  height: number;
  color: string;
}
interface Collection {
  name: string;
  layout: Layout;
  people: number;
  faces: number;
}
interface Person {
  name: string;
  labels: Record<string, string>;
  faces: number;
  firstFace: string;
  createTime: string;
  expireTime?: string;
}
interface Face {
  id: string;
  person: string;
  resembles: string;
}
interface EnrollResult {
  outcome: string;
  person: string;
  resembles: string;
  error: string;
  boxes: Box[];
}
interface Candidate {
  person: string;
  distance: number;
  face: string;
}
interface IdentifiedFace {
  decision: string;
  person: string;
  labels: Record<string, string>;
  threshold: number;
  box?: Box;
  candidates: Candidate[];
}
interface Settings {
  matcher: string;
  standardize: string;
  components?: number;
  falseMatchRate?: number;
}
interface Model {
  id: string;
  createTime: string;
  current: boolean;
  pinned: boolean;
  settings: Settings;
  layout: Layout;
  components: number;
  people: number;
  faces: number;
  threshold: number;
  thresholdExplanation: string;
  variance: number[];
  loss: number[];
  totalVariance: number;
}
interface Sighting {
  cursor: string;
  camera: string;
  time: string;
  decision: string;
  person: string;
  face: string;
  distance?: number;
  threshold: number;
}
interface Paged {
  nextPageToken: string;
}
interface Noted {
  notes: string[];
}

/** Each call's answer; for a stream, one line of it. */
interface Answers {
  "Admin/SignIn": { secret: string };
  "Admin/SignOut": object;
  "Gallery/DeleteFace": Noted;
  "Gallery/DeletePerson": Noted;
  "Gallery/Enroll": Noted & { results: EnrollResult[] };
  "Gallery/GetCollection": { collection: Collection };
  "Gallery/GetFace": { chip: string };
  "Gallery/GetPerson": { person: Person };
  "Gallery/ListCollections": Paged & { collections: Collection[] };
  "Gallery/ListFaces": Paged & { faces: Face[] };
  "Gallery/ListPeople": Paged & { people: Person[] };
  "Gallery/MoveFace": object;
  "Gallery/RenamePerson": object;
  "Models/GetModel": { model: Model };
  "Models/GetModelImages": Paged & { mean: string; eigenfaces: string[] };
  "Models/ListModels": Paged & { models: Model[] };
  "Models/Rollback": Noted;
  "Models/Train": { progress?: { stage: string; fraction: number }; result?: Noted };
  "Recognition/Identify": Noted & { faces: IdentifiedFace[] };
  "Recognition/ListSightings": Paged & { sightings: Sighting[] };
  "Recognition/Project": { model: string; weights: number[]; residual: number; tone?: object; chip: string };
  "Recognition/Reconstruct": { png: string };
  "Recognition/WatchMatches": { sighting?: Sighting; gap?: { cursor: string } };
}

/** What a page is drawn for. `signal` ends its calls when the user leaves, and `reload` draws it afresh. */
interface Page {
  collection: string;
  signal: AbortSignal;
  reload(): void;
}

/** A picture from the user. `folder` is its person's folder, if any, and `box` the face that is meant. */
interface Picture {
  file: File;
  folder?: string;
  box?: Box;
}

type Child = Node | string | false | undefined;
type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => unknown)>;
