//! Counts the fields of a protobuf message as its bytes go by. Two bytes on the wire can become a hundred in
//! memory, so a message's length alone does not bound what decoding it needs.

use prost_reflect::{Kind, MessageDescriptor};

/// It reads as the decoder does, up to the first fault; there the decoder stops, so the rest does not matter.
pub struct Fields {
    pub count: usize,
    /// The message and those open within it, each with the position of its end.
    open: Vec<(MessageDescriptor, u64)>,
    /// Open groups, a form that the API never uses and the decoder skips.
    groups: usize,
    position: u64,
    unread: u64,
    /// A varint so far, and its number of bits.
    varint: (u64, u32),
    next: Next,
}

/// What the next varint is.
enum Next {
    Key,
    Value,
    Length { field: u32 },
}

impl Fields {
    pub fn new(message: MessageDescriptor) -> Self {
        let open = vec![(message, u64::MAX)];
        Self { count: 0, open, groups: 0, position: 0, unread: 0, varint: (0, 0), next: Next::Key }
    }

    /// Takes the next piece of the message.
    pub fn read(&mut self, mut data: &[u8]) {
        loop {
            let skipped = self.unread.min(data.len() as u64);
            (self.unread, self.position) = (self.unread - skipped, self.position + skipped);
            let Some((&byte, rest)) = data[skipped as usize..].split_first() else { return };
            (data, self.position) = (rest, self.position + 1);
            let (low, bits) = std::mem::take(&mut self.varint);
            let number = low | u64::from(byte & 0x7f).unbounded_shl(bits);
            if byte < 0x80 { self.take(number) } else { self.varint = (number, bits + 7) }
        }
    }

    fn take(&mut self, number: u64) {
        match std::mem::replace(&mut self.next, Next::Key) {
            Next::Key => {
                self.count += 1;
                while self.open.pop_if(|(_, end)| *end < self.position).is_some() {}
                match number & 7 {
                    0 => self.next = Next::Value,
                    1 => self.unread = 8,
                    2 => self.next = Next::Length { field: (number >> 3) as u32 },
                    3 => self.groups += 1,
                    4 => self.groups = self.groups.saturating_sub(1),
                    _ => self.unread = 4,
                }
            }
            Next::Value => {}
            Next::Length { field } => {
                let parent = self.open.last().filter(|_| self.groups == 0);
                match parent.and_then(|(parent, _)| parent.get_field(field)).map(|field| field.kind()) {
                    Some(Kind::Message(inner)) => {
                        self.open.push((inner, self.position.saturating_add(number)))
                    }
                    _ => self.unread = number,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use prost_reflect::DescriptorPool;

    use super::*;
    use crate::proto::{DESCRIPTOR, EnrollImage, EnrollRequest};

    #[test]
    fn nested_fields_are_counted_and_the_bytes_of_an_image_are_not() {
        let labels = [("team".into(), "red".into())].into();
        let image = EnrollImage { image: b"\x12\0".repeat(300).into(), labels, ..Default::default() };
        let request = EnrollRequest { images: vec![image; 3], replace: true, ..Default::default() };
        let message =
            DescriptorPool::decode(DESCRIPTOR).unwrap().get_message_by_name("eigenface.v1.EnrollRequest");
        for piece in [1, 7, 10_000] {
            let mut fields = Fields::new(message.clone().unwrap());
            request.encode_to_vec().chunks(piece).for_each(|piece| fields.read(piece));
            // Each item, its image, its label, and that label's key and value.
            assert_eq!(fields.count, 3 * 5 + 1);
        }
    }
}
