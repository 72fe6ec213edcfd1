//! Listing, renaming and deleting collections, people and faces.

use super::*;

async fn names(client: &Client) -> Vec<String> {
    people(client, "").await.into_iter().map(|person| person.name).collect()
}

#[tokio::test]
async fn spellings_of_a_name_are_one_person() {
    let (_daemon, client) = daemon_of(0..0).await;
    let response =
        enrol(&client, "", [("Zoe\u{308}".into(), drawn(0, 0)), (" Zoë ".into(), drawn(0, 1))]).await;
    assert!(response.results.iter().all(|result| result.person == "Zo\u{eb}"));
    assert_eq!(names(&client).await, ["Zo\u{eb}"]);
    assert_eq!(try_verify(&client, "Zoe\u{308}", probe(0)).await.unwrap().decision(), Decision::Match);
    assert_eq!(try_delete(&client, "", "Zoe\u{308}", false).await.unwrap().faces, 2);
}

#[tokio::test]
async fn any_accepted_name_can_be_renamed_and_deleted() {
    let (daemon, client) = daemon_of(0..0).await;
    let long = "李".repeat(256);
    let odd = ["..", "../a/b", "a\\b", "-1", "007", "7", "A", "a", "%2F", "\"; --", "🙂", "\u{202e}x", &long];
    enrol(&client, "", (0..).zip(odd).map(|(person, name)| (name.into(), drawn(person, 0)))).await;
    let daemon = daemon.restart().await;
    let client = daemon.client().await;
    assert_eq!(names(&client).await.len(), odd.len());
    for (person, name) in (0..).zip(odd) {
        assert_eq!(identify(&client, "", drawn(person, 0)).await.person, name);
        try_rename(&client, name, "plain", false).await.unwrap();
        assert_eq!(try_rename(&client, "plain", name, false).await.unwrap().name, name);
    }
    refused(try_rename(&client, "a", "line\nbreak", false).await, "INVALID");
    refused(try_rename(&client, "a", &format!("{long}x"), false).await, "LIMIT");
    for name in odd {
        try_delete(&client, "", name, false).await.unwrap();
    }
    assert!(names(&client).await.is_empty());
}

#[tokio::test]
async fn renaming_onto_a_name_needs_a_merge() {
    let (_daemon, client) = daemon_of(0..3).await;
    let (a, b) = (drawn_name(0), drawn_name(1));
    label(&client, &a, labels([("desk", "1"), ("floor", "2")])).await;
    label(&client, &b, labels([("desk", "9")])).await;
    assert!(refused(try_rename(&client, &a, &b, false).await, "NAME_TAKEN").contains("merge"));
    assert_eq!(try_rename(&client, &a, &a, true).await.unwrap().faces, 4);

    let merged = try_rename(&client, &a, &b, true).await.unwrap();
    assert_eq!((merged.faces, merged.labels), (8, labels([("desk", "9"), ("floor", "2")])));
    assert_eq!(names(&client).await, [b.clone(), drawn_name(2)]);
    let face = identify(&client, "", probe(0)).await;
    assert_eq!((face.person, face.candidates.len()), (b, 2));
    refused(try_rename(&client, &a, "c", false).await, "NOT_FOUND");
}

#[tokio::test]
async fn pages_of_people_neither_skip_nor_repeat_while_the_list_changes() {
    let (_daemon, client) = daemon_of(0..0).await;
    enrol(&client, "", drawn_gallery(0..7, 0..1)).await;
    let (mut seen, mut request) = (Vec::new(), ListPeopleRequest { page_size: 3, ..Default::default() });
    for size in [3, 3, 1] {
        let page = client.gallery().list_people(request.clone()).await.unwrap().into_inner();
        assert_eq!(page.people.len(), size);
        try_delete(&client, "", &page.people[size - 1].name, false).await.unwrap();
        seen.extend(page.people.into_iter().map(|person| person.name));
        request.page_token = page.next_page_token;
    }
    assert_eq!((seen, request.page_token), ((0..7).map(drawn_name).collect(), String::new()));
    let forged = ListPeopleRequest { page_token: "!".into(), ..Default::default() };
    refused(client.gallery().list_people(forged).await, "INVALID");
}

#[tokio::test]
async fn pages_of_faces_add_up_to_the_list() {
    let (_daemon, client) = daemon_of(0..3).await;
    for (person, count) in [(String::new(), 12), (drawn_name(1), 4)] {
        let request = ListFacesRequest { person, ..Default::default() };
        let all = faces(&client, request.clone()).await;
        assert_eq!(all.len(), count);
        for page_size in [1, 3, 4] {
            assert_eq!(faces(&client, ListFacesRequest { page_size, ..request.clone() }).await, all);
        }
    }
}

#[tokio::test]
async fn people_are_searched_by_name_and_label_in_any_case() {
    let (_daemon, client) = daemon_of(0..3).await;
    label(&client, &drawn_name(2), labels([("team", "Équipe 1")])).await;
    for (search, expected) in [("TIC 1", vec![1]), ("e\u{301}quipe", vec![2]), ("1", vec![1, 2])] {
        let request = ListPeopleRequest { search: search.into(), ..Default::default() };
        let found = client.gallery().list_people(request).await.unwrap().into_inner().people;
        assert!(found.into_iter().map(|it| it.name).eq(expected.into_iter().map(drawn_name)), "{search}");
    }
}

#[tokio::test]
async fn a_face_can_be_shown_moved_and_deleted_and_a_person_goes_with_their_last() {
    let (_daemon, client) = daemon_of(0..2).await;
    let face = enrol(&client, "", [("a".into(), drawn(5, 0))]).await.results.remove(0).face;
    let show = GetFaceRequest { face: face.clone(), ..Default::default() };
    let shown = client.gallery().get_face(show.clone()).await.unwrap().into_inner();
    assert!(shown.face.unwrap().person == "a" && decode(&shown.chip) == decode(&drawn(5, 0)));

    let request = MoveFaceRequest { face: face.clone(), person: "b".into(), ..Default::default() };
    client.gallery().move_face(request).await.unwrap();
    assert_eq!(names(&client).await, [drawn_name(0), drawn_name(1), "b".into()]);
    assert_eq!(identify(&client, "", drawn(5, 0)).await.person, "b");

    client.gallery().delete_face(DeleteFaceRequest { face, ..Default::default() }).await.unwrap();
    assert_eq!(identify(&client, "", drawn(5, 0)).await.candidates.len(), 2);
    refused(client.gallery().get_face(show).await, "NOT_FOUND");
    let person = GetPersonRequest { person: "b".into(), ..Default::default() };
    refused(client.gallery().get_person(person).await, "NOT_FOUND");
}

#[tokio::test]
async fn collections_are_independent_and_can_be_listed_and_deleted() {
    let (_daemon, client) = daemon_of(0..2).await;
    let small = layout(Framing::Whole, [46, 56], Color::Rgb);
    assert_eq!(try_create(&client, "small", small).await.unwrap().layout, Some(small));
    refused(try_create(&client, "small", small).await, "ALREADY_EXISTS");
    assert!(
        refused(try_create(&client, "flat", Layout { height: 1, ..small }).await, "INVALID").contains("16")
    );

    enrol(&client, "small", [("other".into(), drawn(0, 0))]).await;
    assert_eq!(identify(&client, "small", drawn(0, 0)).await.person, "other");
    assert_eq!(identify(&client, "", drawn(0, 0)).await.person, drawn_name(0));

    let mut request = ListCollectionsRequest { page_size: 1, ..Default::default() };
    for expected in [("default", 8), ("small", 1)] {
        let page = client.gallery().list_collections(request.clone()).await.unwrap().into_inner();
        assert_eq!((page.collections[0].name.as_str(), page.collections[0].faces), expected);
        request.page_token = page.next_page_token;
    }
    assert_eq!(request.page_token, "");

    let delete = async |name: &str| {
        client.gallery().delete_collection(DeleteCollectionRequest { collection: name.into() }).await
    };
    refused(delete("").await, "INVALID");
    delete("small").await.unwrap();
    refused(delete("small").await, "NOT_FOUND");
    assert_eq!(try_create(&client, "small", small).await.unwrap().faces, 0);
    assert_eq!(names(&client).await.len(), 2);
}
