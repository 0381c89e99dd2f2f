-- name: grants
SELECT * FROM make_goods WHERE {order_id:String} = '' OR order_id = {order_id:String} ORDER BY number;

-- name: next_number
SELECT max(number) + 1 FROM make_goods;
